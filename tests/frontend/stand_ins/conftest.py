import random
import sys

import pytest

from ctpy.language import stand_ins


@pytest.fixture
def source():
    return random.Random(0)


@pytest.fixture(params=["nothing known", "all known"])
def knowledge(request, monkeypatch):
    """A stand-in must give the same result whatever the tracer says that it knows."""
    if request.param == "all known":
        answers = {"is_known": lambda value: True, "is_known_ascii": lambda text: text.isascii()}
        modules = [each for name, each in sys.modules.items() if ".frontend.plain." in name]
        for module in modules:
            for name, answer in answers.items():
                if getattr(module, name, None) is getattr(stand_ins, name):
                    monkeypatch.setattr(module, name, answer)
