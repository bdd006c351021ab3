"""Proxies: the small copies that cameras and editors keep of their clips."""

import re
from collections.abc import Mapping

# A proxy's path without its suffix, and what to put in its place to get its clip's.
_LAYOUTS = (
    (re.compile(r"/prox(?:y|ies)/([^/]+?)(?:[-_ .]proxy)?$"), r"/\1"),
    (re.compile(r"[-_ .]proxy$"), ""),
    (re.compile(r"/sub/([^/]+)s\d\d$"), r"/clip/\1"),  # Sony
)


def find_proxies(sizes_bytes: Mapping[str, int]) -> set[str]:
    """Of these addresses, those that are named as the proxy of another, larger one."""
    stems = {address: address.lower().rpartition(".")[0] for address in sizes_bytes}
    by_stem = {stem: sizes_bytes[address] for address, stem in stems.items()}
    return {
        address
        for address, stem in stems.items()
        for layout, clip in _LAYOUTS
        if layout.search(stem) and by_stem.get(layout.sub(clip, stem), 0) > sizes_bytes[address]
    }
