"""A machine's GPUs, as `--gpus` describes them."""

import os
import re

from omni_config.text.wording import listing

# For each card, the sizes that it is sold in, the usual one first, and the MiB that the driver reports for each, with
# ECC as the card is shipped.
_CARDS = {
    "T4": {16: 15360},
    "V100": {16: 16384, 32: 32768},
    "A10": {24: 23028},
    "A10G": {24: 23028},
    "A30": {24: 24576},
    "A40": {48: 46068},
    "A100": {80: 81920, 40: 40960},
    "A800": {80: 81920, 40: 40960},
    "L4": {24: 23034},
    "L20": {48: 46068},
    "L40": {48: 46068},
    "L40S": {48: 46068},
    "H100": {80: 81559, 94: 95830},
    "H100-NVL": {94: 95830},
    "H800": {80: 81559},
    "H20": {96: 97871, 141: 143771},
    "H200": {141: 143771},
    "H200-NVL": {141: 143771},
    "B200": {180: 183359, 192: 183359},
    "RTX3060": {12: 12288, 8: 8192},
    "RTX3080": {10: 10240, 12: 12288},
    "RTX3090": {24: 24576},
    "RTX3090Ti": {24: 24564},
    "RTX4060": {8: 8188},
    "RTX4060Ti": {8: 8188, 16: 16380},
    "RTX4070": {12: 12282},
    "RTX4080": {16: 16376},
    "RTX4090": {24: 24564},
    "RTX4090D": {24: 24564},
    "RTX5060": {8: 8151},
    "RTX5060Ti": {8: 8151, 16: 16311},
    "RTX5070": {12: 12227},
    "RTX5070Ti": {16: 16303},
    "RTX5080": {16: 16303},
    "RTX5090": {32: 32607},
    "A4000": {16: 16376},
    "A5000": {24: 24564},
    "A6000": {48: 49140},
    "RTX6000Ada": {48: 49140},
    "RTXPRO6000": {96: 97887},
    "MI300X": {192: 196592},
}
_LARGEST_GIB = 300
"""A larger number is a card's name, or MiB."""

_GROUP = re.compile(r"(?:([0-9]{1,4}) *[x\u00d7*] *)?(.+)")
_SIZE = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) *(?:gi?b?)?")
_DRIVER_LINE = re.compile(r"gpu [0-9]+: *(.*?) *(?:\(uuid: [^)]*\))?")
_SOLD_SIZE = re.compile(r"(?:(?<=[ _-])|(?<=[a-z]))([0-9]{1,3}) ?gi?b?\b")
# The maker, the brand and the form of a card do not change its memory.
_DECORATION = re.compile(
    r"\b(nvidia|geforce|tesla|amd|instinct|blackwell|generation|server|workstation|max-q|edition)\b"
    r"|rtx|sxm[0-9]?|pcie|hbm[0-9]e?|[ _-]"
)
_NAMES = {_DECORATION.sub("", name.lower()): name for name in _CARDS}


def parse_gpus(text: str) -> list[float]:
    """The GiB of each device: `2x80` gives two of 80, `2xH100,24` adds a third of 24, and `auto` asks the driver."""
    if text.strip().lower() == "auto":
        return _installed()
    sizes = []
    for part in re.split("[,\n]", text.strip().lower()):
        line = _DRIVER_LINE.fullmatch(part.strip())
        group = _GROUP.fullmatch(line[1] if line else part.strip())
        count, size = (int(group[1] or 1), _gib(group[2])) if group else (0, 0)
        if not (count and size):
            raise ValueError(
                f"{text!r} is not a list of GPUs; write COUNTxGIB, such as 2x80 or 2x80,1x24, or `auto`, "
                f"or name a card, such as 2xH100. The cards are {listing(_CARDS)}"
            )
        sizes += [size] * count
    return sizes


def _gib(words: str) -> float:
    """0 if it is neither a size nor a card."""
    if (size := _SIZE.fullmatch(words)) and words not in _NAMES:
        if float(size[1]) > _LARGEST_GIB:
            raise ValueError(f"no GPU has {size[1]} GiB, and no known card has that name; write its GiB, as in 2x24")
        return float(size[1])
    named = _NAMES.get(_DECORATION.sub("", words))
    if named:
        return round(next(iter(_CARDS[named].values())) / 1024, 2)
    sold = _SOLD_SIZE.search(words)
    name = _NAMES.get(_DECORATION.sub("", _SOLD_SIZE.sub("", words, count=1)))
    if not (sold and name):
        return 0
    if int(sold[1]) not in _CARDS[name]:
        known = listing(map(str, sorted(_CARDS[name])), "or")
        raise ValueError(f"the {name} has {known} GB, not {sold[1]}; for another card, write its GiB, as in 2x24")
    return round(_CARDS[name][int(sold[1])] / 1024, 2)


def _installed() -> list[float]:
    from omni_config.model.nvml import DriverError, visible_gpus

    advice = "describe the GPUs instead, such as 2x80"
    try:
        gpus = visible_gpus(os.environ.get("CUDA_VISIBLE_DEVICES"))
    except DriverError as error:
        raise ValueError(f"`auto` found no NVIDIA driver that answers ({error}); {advice}") from None
    if not gpus:
        raise ValueError(f"`auto` found no visible GPU; {advice}")
    for gpu in gpus:
        if not gpu.exists:
            raise ValueError(f"GPU {gpu.name} is in CUDA_VISIBLE_DEVICES and does not exist; {advice}")
        if not gpu.is_identified:
            raise ValueError(
                f"the cards differ, and CUDA does not say which is GPU {gpu.name}; "
                f"set CUDA_DEVICE_ORDER=PCI_BUS_ID, or {advice}"
            )
        if gpu.total_bytes is None:
            raise ValueError(f"GPU {gpu.name} does not report its memory; {advice}")
    return [round((gpu.total_bytes or 0) / 2**30, 2) for gpu in gpus]
