import subprocess

import pytest

from fossil.commands.history.message import Statistics, edited_message
from tests.support.needs import program

BLOCK = """\
fossil-db (navi10):
Totals from 2 (50.00% of 4) affected shaders:
Instrs: 956 -> 863 (-9.73%); split: -10.00%, +0.27%
Spilled things: 0 -> 3 (+inf%)
Not in the totals: 1 shader lost (1 crash)

fossil-db (navi21):
Totals from 0 (0.00% of 4) affected shaders:
"""
SIGNED = "Signed-off-by: A <a@example.org>\n"
TRAILERS = f"{SIGNED}Reviewed-by: B <b@example.org>\nPart-of: <https://example.org/mr/1>\n"
NO_CHANGES = "No fossil-db changes on navi10, navi21."

LAYOUTS = [
    ("aco: subject\n", ""),
    ("Fixes: looks like a trailer\n", ""),
    ("aco: subject\n", TRAILERS),
    ("aco: subject\n\nWhy.\n\n    indented code\n", TRAILERS),
    ("aco: subject\n\nSome prose whose last line is an\nexample: like this\n", ""),
    ("aco: subject\n\nNote: prose that\ngoes on.\n", TRAILERS),
    ("aco: subject\n\nv2: rebase\n", TRAILERS),
    ("aco: subject\n\nWhy.\n", f'Fixes: 0123abc ("aco: a subject that was\nwrapped")\n\n{TRAILERS}'),
    ("aco: subject\n\nWhy.\n", f"{SIGNED}[b: reworded]\n(cherry picked from commit 0123abc)\n"),
    ("aco: subject\n\nWhy.\n", "Ticket: 12\n  and its continuation\n"),
    (
        "aco: subject\n\nfossil-db:\nnot run, since no GPU has this.\n\nVGPRs: 8 -> 4 (-50.00%)\nby hand\n",
        SIGNED,
    ),
]


def with_statistics(message, text, template=None, targets=("navi10", "navi21")):
    return edited_message(message, Statistics(text, targets, template)).text


@pytest.mark.parametrize(("prose", "trailers"), LAYOUTS)
def test_the_block_goes_between_prose_and_trailers_and_is_replaced_there(prose, trailers):
    rest = f"\n{trailers}" if trailers else ""
    message = prose + rest
    for statistics in (BLOCK, BLOCK, NO_CHANGES + "\n", NO_CHANGES + "\n", BLOCK):
        message = with_statistics(message, statistics)
        assert message == f"{prose}\n{statistics}{rest}"


def test_a_block_pasted_by_hand_is_replaced_and_its_neighbours_stay():
    pasted = (
        "aco: subject\n\nIt helps:\nfossil-db (Navi):\n\nTotals:\nInstrs: 9 -> 8 (-11.11%)\n\n"
        "Totals from 1 (1.00% of 100) affected shaders:\n"
        f"Instrs: 2 -> 1 (-50.00%)\nAll in one game.\n{SIGNED}"
    )
    assert (
        with_statistics(pasted, BLOCK) == f"aco: subject\n\nIt helps:\nAll in one game.\n\n{BLOCK}\n{SIGNED}"
    )


def test_git_still_finds_the_trailers_and_no_others():
    def trailers(message):
        command = [program("git"), "interpret-trailers", "--parse"]
        return subprocess.run(command, input=message, capture_output=True, text=True, check=True).stdout

    assert trailers(with_statistics(f"aco: subject\n\n{TRAILERS}", BLOCK)) == TRAILERS
    assert trailers(with_statistics("aco: subject\n", BLOCK)) == ""


def test_an_empty_message_gets_one_block():
    message = ""
    for statistics in (BLOCK, BLOCK, NO_CHANGES + "\n", NO_CHANGES + "\n", BLOCK):
        message = with_statistics(message, statistics)
        assert message == statistics


@pytest.mark.parametrize(
    ("heading", "template"),
    [("Foz-DB Navi10:", None), ("fossil-db (Navi10):", None), ("Numbers on navi10:", "Numbers on {target}:")],
)
def test_a_stale_block_is_replaced_whatever_its_heading(heading, template):
    stale = f"{heading}\nTotals from 1 (25.00% of 4) affected shaders:\n"
    stale += "Instrs: 9 -> 8 (-11.11%)\nOnly: stage fs\n"
    message = f"aco: subject\n\n{stale}\n{SIGNED}"
    assert with_statistics(message, BLOCK, template) == f"aco: subject\n\n{BLOCK}\n{SIGNED}"
    other = edited_message(
        message.replace("avi10", "avi48"), Statistics(BLOCK, ["navi10", "navi21"], template)
    )
    assert other.text == f"aco: subject\n\n{stale.replace('avi10', 'avi48')}\n{BLOCK}\n{SIGNED}"
    assert (other.kept, other.dropped) == ([heading.replace("avi10", "avi48")], [])


def test_what_was_said_of_other_targets_stays_in_its_place():
    def said(target):
        return BLOCK.partition("\n\n")[0].replace("navi10", target) + "\n"

    idle = "No fossil-db changes on a750.\n"
    message = with_statistics(f"aco: subject\n\n{said('navi31')}\n{SIGNED}", idle, targets=["a750"])
    assert message == f"aco: subject\n\n{said('navi31')}\n{idle}\n{SIGNED}"
    assert with_statistics(message, said("navi31"), targets=["navi31"]) == message
    assert with_statistics(message, idle, targets=["a750"]) == message
    split = with_statistics(f"aco: subject\n\n{NO_CHANGES}\n", said("navi10"), targets=["navi10"])
    assert split == f"aco: subject\n\n{said('navi10')}\nNo fossil-db changes on navi21.\n"


def test_a_block_that_names_no_target_is_replaced_and_named():
    old = "fossil-db (fp16):\nTotals from 0 (0.00% of 4) affected shaders:\n\nNo fossil-db changes.\n"
    edited = edited_message(f"aco: subject\n\n{old}", Statistics(BLOCK, ["navi10", "navi21"]))
    assert (edited.text, edited.dropped) == (f"aco: subject\n\n{BLOCK}", ["fossil-db (fp16):"])
