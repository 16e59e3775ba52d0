import hashlib
import shutil
import struct

import pytest

from fossil.running.corpora import users_corpus
from fossil_datasets import CorpusError, open_corpus, source_name
from tests.support.archives import (
    HEADER,
    MODULE,
    PIPELINE,
    application,
    compute,
    entry,
    layout,
    module,
    write,
)
from tests.support.needs import shared

OTHER = "e" * 16
BUCKET = "steamapprun_pipeline_cache.0123456789abcdef"


def game(steamapps, number, name=None):
    """A game's cache with two pipelines, among all else that Steam keeps there."""
    folder = steamapps / "shadercache" / str(number)
    captures = folder / "fozpipelinesv6"
    write(captures / "steam_pipeline_cache.foz")
    write(captures / BUCKET / f"{BUCKET}.1.foz", application(), compute(OTHER))
    write(captures / "replay_cache.1.foz", entry(7, "f" * 16, b"", compress=False))
    write(captures / "a_whitelist.foz", entry(4, MODULE, b"", compress=False))
    last_use = entry(7, PIPELINE, struct.pack("<Q", 1_700_000_000), compress=False)
    write(captures / BUCKET / "a.last_use.1.foz", entry(10, OTHER, {"bucket": "x" * 40}), last_use)
    foreign = hashlib.sha1(b"key").hexdigest().encode() + struct.pack("<4I", 99, 1, 0, 99) + bytes(99)
    for path in ("mesa_shader_cache_sf/ab12/NAVI31/foz_cache.foz", "fozmediav1/video.foz"):
        write(folder / path, foreign)
    for path in (
        f"fozpipelinesv6/{BUCKET}/TOUCH",
        "fozpipelinesv6/new.2.foz",
        "DXVK_state_cache/a.dxvk-cache",
    ):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).touch()
    (captures / "new.3.foz").write_bytes(HEADER)
    if name is not None:
        manifest(steamapps, number, name)
    return folder


def manifest(steamapps, number, name):
    steamapps.mkdir(parents=True, exist_ok=True)
    text = b'"AppState"\r\n{\r\n\t"appid"\t\t"%d"\r\n\t"name"\t\t"%s"\r\n}\r\n' % (number, name)
    (steamapps / f"appmanifest_{number}.acf").write_bytes(text)


def test_the_shared_cache_is_the_bloom_capture():
    corpus = open_corpus([shared("captures/steam")])
    assert (corpus.warnings, set(corpus.apps().values())) == ([], {"Bloom Demo"})
    (bloom,) = shared("corpus/sascha-willems").glob("bloom.*")
    expected = {item.name: item.load() for item in open_corpus([bloom]).items}
    assert {item.name: item.load() for item in corpus.items} == expected


@pytest.mark.parametrize(
    "given",
    [
        "",
        "steamapps",
        "steamapps/shadercache",
        *(f"steamapps/shadercache/7/{x}" for x in ("", "fozpipelinesv6")),
    ],
)
def test_any_folder_on_the_way_gives_the_same_pipelines(tmp_path, given):
    game(tmp_path / "steamapps", 7, b"Seven")
    write(tmp_path / "steamapps/common/Seven/shipped.foz")
    write(tmp_path / "ubuntu12_32/client.foz")
    (tmp_path / "steam.sh").touch()
    corpus = open_corpus([tmp_path / given])
    assert (corpus.warnings, corpus.unreadable) == ([], 0)
    assert [item.label for item in corpus.items] == [f"Seven/{PIPELINE}", f"Seven/{OTHER}"]
    assert {item.source.rpartition("/")[2] for item in corpus.items} == {"7"}
    assert [item.pipeline().kind for item in corpus.items] == ["compute"] * 2


def test_names_of_games_in_several_libraries(tmp_path):
    home, card = tmp_path / "home/steamapps", tmp_path / "card/steamapps"
    names = {1: rb"The \"Quoted\" One", 2: "Fate/stay ™".encode(), 3: b"a\x1b[0m\tb \xff", 4: b" ", 5: None}
    for number, name in (names | {6: None, 7: b"Twin"}).items():
        game(home, number, name)
    manifest(card, 6, b"On the card")
    (home / "libraryfolders.vdf").write_text(f'"libraryfolders"\n{{\n"1"\n{{\n"path" "{card.parent}"\n}}\n}}')
    game(tmp_path / "disk/steamapps", 7, b"Twin")
    corpus = users_corpus([home, tmp_path / "disk"])
    assert corpus.warnings == []
    assert [item.label.rpartition("/")[0] for item in corpus.items[::2]] == [
        "disk/steamapps/shadercache/Twin",
        *('The "Quoted" One', "Fate-stay ™", "a [0m b \ufffd", "4", "5", "On the card"),
        "home/steamapps/shadercache/Twin",
    ]
    assert [item.name for item in corpus.select(["On the card/dddd/cs"]).items] == [PIPELINE]


def test_a_kept_index_does_not_keep_the_name(tmp_path):
    game(tmp_path, 7)
    assert users_corpus([tmp_path]).items[0].app == "7"
    manifest(tmp_path, 7, b"Seven")
    assert users_corpus([tmp_path]).items[0].app == "Seven"


def test_outside_steam_a_list_of_hashes_is_named(tmp_path):
    shutil.copy(game(tmp_path / "steamapps", 7) / "fozpipelinesv6/replay_cache.1.foz", tmp_path / "list.foz")
    with pytest.raises(CorpusError, match=r"list\.foz: it is a list of hashes"):
        open_corpus([tmp_path / "list.foz"])


def test_a_damaged_archive_of_a_game_is_not_hidden(tmp_path):
    captures = game(tmp_path, 7) / "fozpipelinesv6"
    (captures / "broken.foz").write_text("something else")
    write(captures / "more.foz", layout(), module(), compute("1" * 16))
    corpus = open_corpus([tmp_path])
    assert (len(corpus.items), corpus.unreadable, "broken.foz" in corpus.warnings[0]) == (3, 1, True)


def test_fossilizes_csv_names_the_same_source():
    assert source_name(f"/s/shadercache/7/fozpipelinesv6/{BUCKET}/a.1.foz") == "/s/shadercache/7"


def test_a_sample_does_not_depend_on_the_manifest(tmp_path):
    write(game(tmp_path, 7) / "fozpipelinesv6/more.foz", *(compute(f"{n:016x}") for n in range(1, 40)))
    without = [item.name for item in open_corpus([tmp_path]).sample(5).items]
    manifest(tmp_path, 7, b"Seven")
    assert [item.name for item in open_corpus([tmp_path]).sample(5).items] == without


@pytest.mark.parametrize(
    ("text", "warned"),
    [('"path" "/a\0b"', False), (f'"path" "/{"a" * 5000}"', False), ('"1" {' * 300_000, True)],
    ids=["NUL", "long path", "nested"],
)
def test_an_odd_list_of_libraries(tmp_path, text, warned):
    game(tmp_path, 7)
    (tmp_path / "libraryfolders.vdf").write_text(text)
    corpus = open_corpus([tmp_path])
    assert corpus.items[0].app == "7"
    assert ["limit of 1 MiB" in warning for warning in corpus.warnings] == [True] * warned
