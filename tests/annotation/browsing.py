"""Working on the annotation page as an annotator does."""

PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 375, "height": 667}}


def word(page, index):
    return page.locator("#text span").nth(index)


def pressed(page):
    return page.locator('#text [aria-pressed="true"]').all_text_contents()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def middle(page, index):
    return centre(word(page, index))


def downloaded(page, folder, press=None):
    with page.expect_download() as waiting:
        press() if press else page.click("#save")
    waiting.value.save_as(folder / waiting.value.suggested_filename)
    return folder / waiting.value.suggested_filename


class OnAPhone:
    context = PHONE

    def __init__(self, page):
        self.page = page

    def press(self, selector):
        self.page.tap(selector, timeout=5000)

    def mark(self, index):
        word(self.page, index).tap()

    def enter_name(self, name):
        self.page.tap("#name")
        self.page.locator("#name").select_text()
        self.page.keyboard.type(name)

    def jump(self, index):
        self.page.locator("#texts button").nth(index).tap()


class ByKeyboard:
    """It reaches everything with Tab and the arrow keys."""

    context = {}  # noqa: RUF012

    def __init__(self, page):
        self.page = page

    def tab_to(self, selector):
        place = """selector => document.activeElement.matches(selector) ? 0
            : document.activeElement.compareDocumentPosition(document.querySelector(selector))"""
        for _ in range(15):
            if not (relation := self.page.evaluate(place, selector)):
                return
            self.page.keyboard.press("Shift+Tab" if relation & 2 else "Tab")
        raise AssertionError(f"Tab does not reach {selector}")

    def move_to(self, selector, index):
        self.tab_to(selector)
        now = self.page.evaluate("x => [...document.querySelectorAll(x)].indexOf(document.activeElement)", selector)
        for _ in range(abs(index - now)):
            self.page.keyboard.press("ArrowDown" if index > now else "ArrowUp")

    def press(self, selector):
        self.tab_to(selector)
        self.page.keyboard.press("Enter")

    def mark(self, index):
        self.move_to("#text span", index)
        self.page.keyboard.press(" ")

    def enter_name(self, name):
        self.tab_to("#name")
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(name)

    def jump(self, index):
        self.move_to("#texts button", index)
        self.page.keyboard.press("Enter")
