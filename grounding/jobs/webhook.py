"""Posting a job's new hits. The output says how far the receiver has got, so none is lost."""

import hashlib
import json
import logging
from datetime import datetime
from itertools import islice
from typing import Any
from urllib.parse import unquote

import urllib3

from grounding.io.web import cause_of
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit, HitFilter, all_hits
from grounding.results.pictures import CORNERS, key_box

_HITS_A_POST = 100
_TIMEOUT = urllib3.Timeout(connect=10, read=30)
_SENT = """video_id video content_hash query_id sentence score verified start_s end_s start_at
    first_found_at parts notes""".split()
log = logging.getLogger(__name__)


def post_hits(url: str, folder: OutputFolder, since: datetime) -> bool:
    """Those first found from then on. Returns whether the receiver has taken them all."""
    login = urllib3.util.parse_url(url).auth
    headers = urllib3.make_headers(basic_auth=login and unquote(login))
    hits = map(_message, all_hits(folder, HitFilter(new_since=since), None))
    # With no retries, urllib3 follows no redirect and logs no warning that has the address.
    with urllib3.PoolManager(timeout=_TIMEOUT, retries=False, headers=headers) as http:
        while batch := list(islice(hits, _HITS_A_POST)):
            try:
                status = http.request("POST", url, json={"hits": batch}).status
                problem = None if 200 <= status < 300 else f"answered {status}"
            except urllib3.exceptions.HTTPError as error:
                problem = cause_of(error)
            if problem:
                log.warning("the webhook %s. The next run sends the new hits again", problem)
                return False
    return True


def _message(hit: Hit) -> dict[str, Any]:
    box = key_box(hit) if hit["boxes"] else None
    corners = box and [round(box[name]) for name in CORNERS]
    known_by = [hit[name] for name in ("video_id", "query_id", "first_found_at", "start_s")]
    name = hashlib.sha256(json.dumps([*known_by, corners]).encode()).hexdigest()[:32]
    return {"id": name, **{key: hit[key] for key in _SENT}, "box": box}
