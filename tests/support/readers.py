"""Someone who reads an HTML report in Chromium, with the mouse or with the keyboard alone."""

from itertools import count

from playwright.sync_api import expect

from fossil_reports.formats.html import as_html

SHOWN = """async () => {
  for (let tries = 0; document.body.dataset.shows !== location.hash; tries++) {
    if (tries > 6000) throw new Error("the page never showed its address");
    await new Promise((done) => setTimeout(done, 5));
  }
}"""
WAY_TO = """(wanted) => {
  if (wanted === document.activeElement) return null;
  const isPast = wanted.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING;
  return isPast ? "Shift+Tab" : "Tab";
}"""
_NUMBERS = count()


class Reader:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def write(self, comparison, label=None, diffs=None):
        path = self.folder / f"report{next(_NUMBERS)}.html"
        path.write_text(as_html(comparison, label, diffs), "utf-8")
        return path

    def open(self, comparison, address="", **options):
        self.visit(self.write(comparison, **options).as_uri() + address)

    def visit(self, url):
        self.page.goto(url)
        self.settle()

    def settle(self):
        self.page.evaluate(SHOWN)

    def back(self):
        self.page.go_back()
        self.settle()

    @property
    def address(self):
        return self.page.evaluate("location.hash")

    def find(self, selector):
        return self.page.locator(selector).first

    def text(self, selector):
        return self.find(selector).text_content()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def cells(self, table):
        return self.page.locator(f"{table} tbody tr").evaluate_all(
            "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.innerText.replace('\\n', ' ')))"
        )

    def names(self):
        return self.texts("#shaders tbody th")

    def chosen(self, name):
        return self.find(f"[name={name}]").input_value()

    def box(self, selector):
        box = self.find(selector).bounding_box()
        return {**box, "right": box["x"] + box["width"], "bottom": box["y"] + box["height"]}

    def search(self, text):
        self.reach("[name=search]")
        self.page.keyboard.press("Control+A")
        self.page.keyboard.type(text)
        self.settle()

    def close_shader(self):
        address = self.page.url
        self.dismiss()
        expect(self.page).not_to_have_url(address)
        self.settle()


class Mouse(Reader):
    def reach(self, selector):
        self.find(selector).click()

    def press(self, selector):
        self.reach(selector)
        self.settle()

    def choose(self, name, label):
        # The open menu is no part of the page, so the mouse cannot be led to it.
        self.find(f"select[name={name}]").select_option(label=label)
        self.settle()

    def dismiss(self):
        self.reach("#close")

    def point(self, chart, mark, steps):
        """At `mark`, a selector and an index, which the arrow keys reach in `steps`."""
        self.mark = self.page.locator(f"{chart} .mark{mark[0]}").nth(mark[1])
        self.mark.hover()

    def take_point(self, chart):
        address = self.page.url
        self.mark.click()
        expect(self.page).not_to_have_url(address)
        self.settle()


class Keyboard(Reader):
    def reach(self, selector):
        wanted = self.find(selector).element_handle()
        for _ in range(150):
            if not (key := wanted.evaluate(WAY_TO)):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"Tab does not reach {selector}")

    def press(self, selector):
        self.reach(selector)
        self.page.keyboard.press("Enter")
        self.settle()

    def choose(self, name, label):
        menu = f"select[name={name}]"
        self.reach(menu)
        steps = self.texts(f"{menu} option").index(label) - self.find(menu).evaluate("(m) => m.selectedIndex")
        for _ in range(abs(steps)):
            self.page.keyboard.press("ArrowDown" if steps > 0 else "ArrowUp")
            self.settle()

    def dismiss(self):
        self.page.keyboard.press("Escape")

    def point(self, chart, mark, steps):
        self.reach(chart)
        for key in ["Home", *["ArrowRight"] * steps]:
            self.page.keyboard.press(key)

    def take_point(self, chart):
        self.page.keyboard.press("Enter")
        self.settle()
