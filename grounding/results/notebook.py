"""Tables of hits as boxed pictures in a notebook. They stay plain Arrow tables."""

import base64
import io
import sys

import jinja2
import pyarrow as pa

from grounding.errors import GroundingError
from grounding.io.parallel import parallel_map
from grounding.io.times import clock
from grounding.results.hits import Hit
from grounding.results.locating import VideoLocator
from grounding.results.pictures import boxed_frames, key_box
from grounding.results.schema import TUBES

_MOST_SHOWN, _WIDTH_PX = 24, 400
_TEMPLATE = """<div style="display: flex; flex-wrap: wrap; gap: 12px">
{% for hit, picture in hits %}<figure style="margin: 0; width: 300px; overflow-wrap: anywhere">
{% if picture %}<img src="data:image/jpeg;base64,{{ picture }}"
  style="max-width: 100%; max-height: 240px">
{% elif hit.found %}<p>The video is offline, or has changed.</p>{% endif %}
<figcaption><b>{{ "%.2f" % hit.score }}</b> {{ hit.sentence }}<br>{{ hit.video_id }},
{% if hit.found %}{{ clock(hit.start_s) }} to {{ clock(hit.end_s) }}{% else %}not found{% endif %}
</figcaption></figure>{% endfor %}</div>
<p>{{ hits | length }} of {{ "{:,}".format(count) }} rows</p>"""


def show_hits_in_notebooks() -> None:
    """Through IPython's own hook for classes that cannot be given a method."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and pa.Table not in (formatter := shell.display_formatter.formatters["text/html"]):
        formatter.for_type(pa.Table, _as_html)


def _as_html(table: pa.Table) -> str | None:
    """None leaves any other table to its usual display."""
    if not set(TUBES.names[: TUBES.names.index("parts")]) <= set(table.column_names):  # as in 0.1
        return None
    hits = table.slice(0, _MOST_SHOWN).to_pylist()
    pictures = parallel_map(_picture, hits, threads=4)
    template = jinja2.Template(_TEMPLATE, autoescape=True)
    return template.render(
        hits=list(zip(hits, pictures, strict=True)), count=len(table), clock=clock
    )


def _picture(hit: Hit) -> str | None:
    if not (hit["found"] and hit["boxes"]):
        return None
    try:
        (frame,) = boxed_frames(VideoLocator().locate(hit), [key_box(hit)], _WIDTH_PX)
    except (GroundingError, OSError):
        return None
    frame.save(data := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(data.getvalue()).decode()
