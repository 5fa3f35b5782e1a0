import pytest

from objectwise.data.readers import points, text

SQUARE = "0,0\n0,1\n1,0\n1,1\n"


def scenes(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return {item.name: item.load()["points"].tolist() for item in points.source(tmp_path / "a.csv")()}


@pytest.mark.parametrize(
    "content",
    [
        f"Survey 2024\nx,y\n{SQUARE}",
        f"Survey; north, 2024\nDate:,2024-05-01\n,\nx,y\nmm,mm\n{SQUARE}",
        f"Survey 2024,\n{SQUARE}",
        f"Survey 2024\n{SQUARE}".replace(",", " "),
        f"x,y\n{SQUARE}\nTotal,2\nSource: our own",
        f"x,y\n{SQUARE[:8]}x,y\n{SQUARE[8:]}",
        "# z y x\n9 0 0\n9 1 0\n9 0 1\n9 1 1\n",
        'x,y,note\n0,0,"two\nlines"\n0,1,5" pipe\n1,0,a; b\n1,1\n',
    ],
)
def test_titles_totals_and_notes_are_no_points(content, tmp_path):
    assert scenes(tmp_path, content) == {"a.csv": [[0, 0], [0, 1], [1, 0], [1, 1]]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("names", [("Bär", "Bør"), ("é", "è"), ("Total", "Größe €")])
def test_scenes_keep_their_names(encoding, names, tmp_path):
    content = "scene,x,y\n" + "".join(f"{name},{index},0\n" for name in names[::-1] for index in range(2))
    assert scenes(tmp_path, content.encode(encoding)) == {f"a.csv, scene {name}": [[0, 0], [1, 0]] for name in names}


def test_titles_and_totals_are_no_numbers(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("Heights of 2024\n\nvalue\n1.5\n2\nTotal,3.5\n")
    assert [item.load()["value"].item() for item in text.numbers(tmp_path)()] == [1.5, 2]
    assert "line 6: 'Total,3.5' is skipped" in caplog.text


def test_a_name_is_one_scene_however_it_was_typed(tmp_path):
    assert len(scenes(tmp_path, "scene,x,y\nB\xe4r 1,0,0\nBa\u0308r\xa01,1,0\n")) == 1


@pytest.mark.parametrize("cell", ["\u22121203.5", "-1,203.5", "-1.203,5", "-1\u00a0203,5", "-1'203.5"])
def test_a_number_that_can_mean_only_one_thing_is_read(cell, tmp_path):
    (tmp_path / "a.csv").write_text(f'scene,x,y\na,1.5,2.25\na,"{cell}",4\nb,0.125,7\n', "utf-8")
    assert next(points.source(tmp_path / "a.csv")()).load()["points"].tolist() == [[1.5, 2.25], [-1203.5, 4]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("scene", ["é", "Größe", "5°", "\u2013"])
def test_a_name_survives_each_encoding(scene, encoding, tmp_path):
    (tmp_path / "a.csv").write_text(f"scene,x,y\n{scene},1.5,2.25\n", encoding)
    assert next(points.source(tmp_path / "a.csv")()).name == f"a.csv, scene {scene}"
