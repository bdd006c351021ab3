"""The command line, on a private Ray whose declared GPU has a stand-in for its decoders."""

import os
from unittest.mock import patch

from grounding.cli.main import main
from grounding.jobs.cluster import connect

if __name__ == "__main__":
    os.environ["RAY_OVERRIDE_RESOURCES"] = '{"GPU": 1}'
    with connect(None):
        from grounding.jobs.actors import decoding, pools

        class NvdecActor(decoding.NvdecActor):
            def start(self):
                from grounding.video import nvdec
                from tests.video.stand_in_card import Card

                nvdec.open_container = Card().open_container
                return super().start()

        with patch.dict(pools.ACTORS, nvdec=NvdecActor):
            main()
