import pytest

from tidings.model.delivery import Channel
from tidings.model.times import zone
from tidings.templates.library import Templates
from tidings.templates.spec import TemplateSpec


@pytest.fixture
def render():
    def render(spec, channel="push", data=None, *, files=None, context=None, tz="UTC", **options):
        spec = {"body": spec} if isinstance(spec, str) else spec
        templates = Templates({"note": TemplateSpec.model_validate(spec)}, files or {})
        return templates.render(
            "note",
            Channel(channel),
            {"data": data or {}, "recipient": {"name": "Ada"}, **(context or {})},
            zone=zone(tz),
            **{"locale": "en", "missing": "error", **options},
        )

    return render
