"""Every page of the demo: accessible, and no wider than its screen."""

import pytest

from tests.support.waiting import eventually
from tests.web.pictures import demo, pages_of_demo
from tests.web.serving import serious_faults


@pytest.mark.parametrize(
    ("width", "scheme"), [pytest.param(1440, "light", marks=pytest.mark.exhaustive), (390, "dark")]
)
def test_axe_finds_nothing_serious_and_the_demo_leaves_nothing_behind(ys, browser, width, scheme):
    found = []
    with (
        demo(ys) as web,
        browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme) as page,
    ):
        page.on("pageerror", lambda error: found.append(str(error)))
        page.goto(web.link)
        for name, address in pages_of_demo(web).items():
            assert page.goto(web.base + address).ok == (name != "missing"), name
            found += [f"{name}: {problem}" for problem in serious_faults(page)]
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
    assert found == []
    assert web.process.returncode == 0 and not ys.home.exists() and not list(ys.user.glob("ys-demo-*"))
    eventually(lambda: not ys.processes())
