"""Check that bytes are the audio, image or video that they claim to be."""

import base64
import io
import struct
import wave
from collections.abc import Iterator

# A streamed WAV header is written before the length is known.
_UNKNOWN_LENGTH = 0xFFFFFFFF


class BadAnswer(Exception):
    """The server answered, but not with what was asked for."""


def from_base64(text: object) -> bytes:
    """Decode bare base64 or a `data:` URL."""
    if not isinstance(text, str):
        raise BadAnswer("the answer holds no base64 data")
    try:
        return base64.b64decode(text.partition(",")[2] if text.startswith("data:") else text, validate=True)
    except ValueError as error:
        raise BadAnswer(f"the answer's data is not base64: {error}") from None


def audio_seconds(data: bytes) -> float:
    try:
        with wave.open(io.BytesIO(data)) as audio:
            frame_size = audio.getsampwidth() * audio.getnchannels()
            declared, rate = audio.getnframes(), audio.getframerate()
            frames, rest = divmod(len(audio.readframes(declared)), frame_size)
    except (wave.Error, EOFError, RuntimeError, struct.error) as error:
        raise BadAnswer(f"the audio is not a PCM WAV file: {str(error) or 'it ends early'}") from None
    if rest or (frames < declared and declared != _UNKNOWN_LENGTH // frame_size):
        raise BadAnswer(f"the audio is cut short after {frames} frames")
    if not frames or not rate:
        raise BadAnswer("the audio holds no samples")
    return float(frames / rate)


def describe_image(data: bytes) -> str:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(data)) as image:
            image.load()
            return f"{image.width}x{image.height} {image.format}"
    except UnidentifiedImageError:
        raise BadAnswer("the image is in no known format") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BadAnswer(f"the image does not decode: {error}") from None


def describe_video(data: bytes) -> str:
    """Walk the MP4 container; decoding its frames would need a codec library."""
    if data[4:8] != b"ftyp":
        raise BadAnswer("the video is not an MP4 file")
    file = memoryview(data)
    if not any(_find(file, b"mdat")):
        raise BadAnswer("the video holds no media data")
    for media in _find(file, b"moov", b"trak", b"mdia"):
        if any(bytes(handler[8:12]) == b"vide" for handler in _find(media, b"hdlr")):
            frames = sum(int.from_bytes(sizes[8:12]) for sizes in _find(media, b"minf", b"stbl", b"stsz"))
            frames = frames or sum(int.from_bytes(run[4:8]) for run in _find(file, b"moof", b"traf", b"trun"))
            if frames:
                return f"MP4 of {frames} frames"
    raise BadAnswer("the video has no track with frames")


def _find(data: memoryview, kind: bytes, *inner: bytes) -> list[memoryview]:
    """The contents of every MP4 box at a path of box types."""
    found = [content for name, content in _boxes(data) if name == kind]
    return [match for content in found for match in _find(content, *inner)] if inner else found


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while data:
        size, header = int.from_bytes(data[:4]) or len(data), 8
        if size == 1:
            size, header = int.from_bytes(data[8:16]), 16
        if not header <= size <= len(data):
            raise BadAnswer("the video is cut short")
        yield bytes(data[4:8]), data[header:size]
        data = data[size:]
