"""A two-item exam that implements the protocols of `wenda_bank.formats.exams`."""

from dataclasses import dataclass

from tests.bank.samples import PNG
from wenda_bank.images import compute_image_name
from wenda_bank.item import Item

IMAGE_NAME = compute_image_name(PNG)
ITEMS = [
    Item(
        id="2",
        type="single",
        text=r"Is \(\frac{1}{2}\) < 1?",
        options=("yes", "no"),
        answer="A",
        explanation="Half",
        points=2,
        concepts={"order": 3, "parts": 1},
    ),
    Item(
        id="1",
        type="essay",
        markup="html",
        text=f'Describe <img src="{IMAGE_NAME}">',
        points=6,
        concepts={"order": 1},
    ),
]


@dataclass
class SamplePaper:
    items: list
    form: int = 1
    title: str = "Test"
    candidate: None = None

    @property
    def sections(self):
        return [SamplePaper([item], title=item.type) for item in self.items]


@dataclass
class SampleExam:
    forms: list
    papers: tuple = ()

    @property
    def outcome(self):
        return self

    def get_form(self, number):
        return self.forms[number - 1]
