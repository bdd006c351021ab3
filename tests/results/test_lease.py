import json
import os
import time
from dataclasses import asdict, replace

import pytest

from grounding.errors import GroundingError, InputError
from grounding.io.storage import Location
from grounding.results.lease import Lease, read_lease


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    if request.param == "disk":
        return Location.parse(tmp_path)
    return Location.parse(f"{request.getfixturevalue('s3')}/{tmp_path.name}")


def test_a_lease_keeps_others_out_until_it_expires_and_then_fences_its_holder(place):
    with Lease(place) as first:
        elsewhere = replace(read_lease(place), machine="another")
        (place / "lease.json").write(json.dumps(asdict(elsewhere)).encode())
        with pytest.raises(InputError, match="is busy"), Lease(place):
            pass
        (place / "lease.json").write(json.dumps(asdict(replace(elsewhere, beat_at=0))).encode())
        with Lease(place), pytest.raises(GroundingError, match="taken it over"):
            first.check()


def test_a_fast_heartbeat_misleads_neither_the_holder_nor_a_second_job(place):
    beats = set()
    with Lease(place, heartbeat_s=0.001) as lease:
        for turn in range(120):
            lease.progress = {"videos": 10 ** (turn % 40)}  # so that its text varies in length
            lease.check()
            beats.add(read_lease(place).beat_at)
            with pytest.raises(InputError, match="is busy"), Lease(place):
                pass
    assert len(beats) > 20


@pytest.mark.parametrize("damage", [b"", b'{"token": "a', b"[]"])
def test_an_unreadable_lease_admits_no_second_job_and_its_holder_goes_on(place, damage):
    with Lease(place) as first:
        (place / "job.json").write(b"{}")
        (place / "lease.json").write(damage)
        with pytest.raises(InputError, match="may be busy"), Lease(place):
            pass
        first.check()
    assert read_lease(place).state == "failed"


def test_an_unreadable_lease_expires_but_a_users_file_of_that_name_stays(tmp_path):
    (tmp_path / "lease.json").write_text('{"rent": 900}')
    os.utime(tmp_path / "lease.json", (0, time.time() - 61))
    with pytest.raises(InputError, match="not written by"), Lease(Location.parse(tmp_path)):
        pass
    assert (tmp_path / "lease.json").read_text() == '{"rent": 900}'
    (tmp_path / "job.json").write_text("{}")
    with Lease(Location.parse(tmp_path)):
        assert read_lease(Location.parse(tmp_path)).pid == os.getpid()
