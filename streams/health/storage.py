"""A group's whole state as one value: a JSON header, then its arrays, compressed."""

import json
import struct
import zlib
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, cast

import numpy as np
import pyarrow as pa

from ...detectors.machine import Detector
from ...detectors.records import AGENT, CHANNEL, POLICY, Group, Records
from ..errors import SickbayError
from ..settings.health import GroupHealth
from .admission import ADDRESS, MARK
from .authority import Authority
from .monitor import Monitor, blank_memory, find_detector

FORMAT = 1
_PREFIX = struct.Struct("<HII")  # the format, the header's length, the arrays' length unpacked
_LZ4 = cast(Any, pa.Codec("lz4_raw"))


def dump(monitor: Monitor, authority: Authority) -> bytes:
    arrays = (monitor.addresses, monitor.clients, monitor.ids, *monitor.group)
    header = json.dumps(
        {
            "settings": monitor.settings.as_json,
            "detector": _edition(monitor.detector),
            "agents": monitor.agents,
            "signals": monitor.signals,
            "lengths": [len(array) for array in arrays],
            "used": authority.used,
            "said": authority.said,
        }
    ).encode()
    raw = b"".join([array.tobytes() for array in arrays])
    return _PREFIX.pack(FORMAT, len(header), len(raw)) + header + _LZ4.compress(raw, asbytes=True)


def load(value: bytes, catalog: Mapping[str, Detector]) -> tuple[Monitor, Authority, bool]:
    """Also says whether the detector has changed, which empties its memory."""
    version, header_length, raw_length = _PREFIX.unpack_from(value)
    if version != FORMAT:
        raise SickbayError(f"the health state has format {version}; upgrade sickbay to read it")
    header = json.loads(value[_PREFIX.size : _PREFIX.size + header_length])
    raw = bytearray(_LZ4.decompress(value[_PREFIX.size + header_length :], raw_length))
    settings = _settings(header["settings"])
    detector = find_detector(settings, catalog)
    upgraded = header["detector"] != _edition(detector)
    kinds = [ADDRESS, MARK, MARK, AGENT, POLICY, CHANNEL]
    if not upgraded:
        kinds += [detector.memory, detector.channel_memory, detector.group_memory]
    arrays: list[Records] = []
    start = 0
    for kind, length in zip(kinds, header["lengths"], strict=False):
        arrays.append(np.frombuffer(raw, kind, length, start))
        start += length * kind.itemsize
    if upgraded:
        arrays += blank_memory(detector, len(header["agents"]), len(header["signals"]))
    group = Group(*arrays[3:])
    monitor = Monitor(settings, detector, group, header["agents"], header["signals"], *arrays[:3])
    authority = Authority([(time, used) for time, used in header["used"]], header["said"])
    return monitor, authority, upgraded


@cache
def _edition(detector: Detector) -> str:
    """With the layout, since an author who adds a field can forget to raise the version."""
    kinds = (detector.memory, detector.channel_memory, detector.group_memory)
    return f"{detector.version}:{zlib.crc32(json.dumps([kind.descr for kind in kinds]).encode())}"


@lru_cache(1024)
def _settings(text: str) -> GroupHealth:
    return GroupHealth.model_validate_json(text)
