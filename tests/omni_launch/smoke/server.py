"""A local HTTP server that answers in the engine's formats."""

import base64
import io
import json
import socketserver
import struct
import threading
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

CHAT, SPEECH, AUDIO = "/v1/chat/completions", "/v1/audio/speech", "/v1/audio/generate"
IMAGE, VIDEO, VOICES = "/v1/images/generations", "/v1/videos/sync", "/v1/audio/voices"


def b64(data):
    return base64.b64encode(data).decode()


def wav(frames=12000):
    file = io.BytesIO()
    with wave.open(file, "wb") as audio:
        audio.setparams((1, 2, 24000, 0, "NONE", ""))
        audio.writeframes(b"\x01\x00" * frames)
    return file.getvalue()


def open_ended_wav(frames=12000):
    """As the engine streams it: both lengths in the header are placeholders."""
    whole = wav(frames)
    return whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:]


def png():
    file = io.BytesIO()
    Image.effect_noise((32, 16), 50).save(file, "PNG")
    return file.getvalue()


def box(kind, *parts):
    content = b"".join(parts)
    return struct.pack(">I4s", len(content) + 8, kind) + content


def mp4(frames=9, handler=b"vide"):
    sizes = box(b"minf", box(b"stbl", box(b"stsz", struct.pack(">III", 0, 4, frames))))
    track = box(b"trak", box(b"mdia", box(b"hdlr", bytes(8), handler), sizes))
    return box(b"ftyp", b"isom") + box(b"moov", track) + box(b"mdat", bytes(36))


def as_json(document, status=200):
    return status, "application/json", json.dumps(document).encode()


def refusal(status, message):
    return as_json({"error": {"message": message, "code": status}}, status)


def as_events(*events):
    text = "".join(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)
    return 200, "text/event-stream; charset=utf-8", text.encode()


def chat_answer(*messages):
    return as_json({"choices": [{"message": message, "finish_reason": "stop"} for message in messages]})


def chat_delta(content, modality="text"):
    return {"modality": modality, "choices": [{"delta": {"content": content}}]}


def speech_delta(data):
    return {"type": "speech.audio.delta", "audio": b64(data)}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.body = json.loads(raw) if self.headers.get("content-type") == "application/json" else raw
        self.server.requests.append(self)
        route = self.server.routes.get(self.path, as_json({"detail": "Not Found"}, 404))
        if answer := route(self) if callable(route) else route:
            self.begin(*answer[:2], length=len(answer[2]))
            self.wfile.write(answer[2])

    do_GET = do_POST

    def begin(self, status, content_type, length=None):
        self.send_response(status)
        self.send_header("content-type", content_type)
        if length is not None:
            self.send_header("content-length", str(length))
        self.end_headers()

    def log_message(self, *args):
        pass


class Routed:
    """`routes` maps a path to (status, content type, body), or to a function of the request that returns one."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(self, address, routes):
        super().__init__(address, Handler)
        self.routes, self.requests, self.closing = routes, [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def bodies(self, path):
        return [request.body for request in self.requests if request.path == path]

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class TcpServer(Routed, ThreadingHTTPServer):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_address[1]}"


class UnixServer(Routed, socketserver.ThreadingUnixStreamServer):
    @property
    def url(self):
        return f"unix:{self.server_address}"


def hang(request):
    request.server.closing.wait()
