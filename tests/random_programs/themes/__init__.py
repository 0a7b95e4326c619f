"""Random programs that are written from templates. Each theme adds its own to `common`."""

from tests.random_programs.themes import classes, common, fills, handlers, laziness
from tests.random_programs.themes.grammar import Writer

THEMES = {
    "classes": classes.THEME,
    "handlers": handlers.THEME,
    "laziness": laziness.THEME,
    "fills": fills.THEME,
}


def themed(name, random):
    return Writer(random, [common.THEME, THEMES[name]]).module()


def mixture(random):
    chosen = random.sample(list(THEMES.values()), random.randint(2, 4))
    return Writer(random, [common.THEME, *chosen]).module()
