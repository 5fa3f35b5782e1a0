import numpy as np
import pytest
from helpers import save_image, write_tracks

from objectwise.data.errors import UserError
from objectwise.data.readers import annotations, sequences, track_clips
from objectwise.data.reading import Reading

_KITTI = "{} {} {} {} {} -0.5 {} 20 40 60 1.7 0.6 0.9 1.1 1.5 8.0 0.1"
# Each holds identity 1 in the first two frames, at (10, 20) and then (12, 20), beside rows that must be dropped.
ROWS = {
    "mot15": ["1,1,11,21,30,40,1,7,3,0", "1,2,5,5,0,0,0,-1,-1,-1", "2,1,13,21,28,40,1,-4.2,9.5,0"],
    "mot17": ["2,1,13,21,28,40,1,1,0.2", "1,1,11,21,30,40,1,1,1", "1,2,5,5,9,9,1,7,1", "1,3,5,5,9,9,0,1,1"],
    "kitti": [
        _KITTI.format(*row)
        for row in [
            (0, -1, "DontCare", -1, -1, 3),
            (0, 1, "Car", 1, 1, 10),
            (0, 2, "Car", 0, 2, 3),
            (0, 3, "Pedestrian", 2, 0, 3),
            (1, 1, "Car", 0, 0, 12),
        ]
    ],
    "drone": ['1 10 20 40 60 0 0 0 0 "Biker"', '1 12 20 40 60 1 0 1 1 "Biker"', '1 12 20 40 60 2 1 0 1 "Biker"'],
    "otb": ["11,21,30,40", "13,21,28,40"],
    "vot": ["25,20,40,30,25,60,10,50", "12,20,40,20,40,60,12,60"],
    "tlp": ["1,11,21,30,40,0", "2,13,21,28,40,0", "3,13,21,28,40,1"],
    "kth": ["1 2 6 1 1 2 20 10 60 40 20 12 60 40"],
}
EXPECTED = [(0, 1, (10, 20, 30, 40)), (1, 1, (12, 20, 28, 40))]
SPELLINGS = {
    "plain": lambda rows: "\n".join(map(",".join, rows)),
    "crlf and a bom": lambda rows: "\ufeff" + "".join(" ".join(row) + "\r\n" for row in rows),
    "a heading and blank lines": lambda rows: "Boxes of 2 frames\n\nframe;id\n" + "\n\n".join(map(";".join, rows)),
    "tabs": lambda rows: "".join("\t".join(row) + "\t\n" for row in rows),
    "decimal commas": lambda rows: "\n".join(";".join(row).replace(".", ",") for row in rows),
    "a total": lambda rows: "\n".join([*map(",".join, rows), "", "Total,,58,80", "Drawn in 2024"]),
    "floats": lambda rows: "\n".join(", ".join(x + ".0" * x.isdigit() for x in row) for row in rows),
}
XML = """<?xml version="1.0"?>{}
<sequence><ignored_region><box left="1" top="1" width="5" height="5"/></ignored_region>
<frame num="1"><target_list><target id="1"><box left="10" top="20" width="30" height="40"/></target></target_list>
</frame><frame num="2"><target_list><target id="1"><box left="12" top="20" width="{}" height="40"/></target>
</target_list></frame></sequence>"""


def read(tmp_path, content, frames=0, **settings):
    (tmp_path / "boxes").write_bytes(content.encode())
    return [one[:3] for one in annotations.read(tmp_path / "boxes", Reading(**settings), "a", lambda: frames)]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("kind", ROWS)
def test_every_format_reads_the_same_however_it_is_saved(kind, spelling, tmp_path):
    assert read(tmp_path, SPELLINGS[spelling]([row.replace(",", " ").split() for row in ROWS[kind]])) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "frame,id,bbox_left,bbox_top,bbox_right,bbox_bottom\n1,1,11,21,41,61\n2,1,13,21,41,61",
        "frame,id,cx,cy,w,h\n1,1,26,41,30,40\n2,1,27,41,28,40",
        "Survey 2024\n\nCenter Y (px);Center X (px);Height;Width;Frame #\n;;px;px;\n41;26;40;30;1\n41;27;40;28;2",
        "file,width,height,class,xMin,yMin,xMax,yMax,frame_no\na,640,480,0,11,21,41,61,0\nb,640,480,0,13,21,41,61,1",
        "# x0 y0 x1 y1\n11,21,41,61\n13,21,41,61",
        ",x1,y1,x2,y2\n0,11,21,41,61\n1,13,21,41,61",
        "l t r b\n11 21 41 61\nl t r b\n13 21 41 61",
        "left,bottom,width,height\n11,61,30,40\n13,61,28,40",
        "Bild,Objekt,x,y,w,h,class\n1,1,11,21,30,40,0\n2,1,13,21,28,40,0",
        'id,Track ID,frame,xtl,ytl,xbr,ybr,note\n7,1,1,11,21,41,61,"a\nb"\n8,1,2,13,21,41,61\n9,1,3,,,,,gone',
        "Slice,X,Y,BX,BY,Width,Height\n1,26,41,11,21,30,40\n2,27,41,13,21,28,40",
        "<frame>,<id>,<bb_left>,<bb_top>,<bb_width>,<bb_height>,<conf>,<x>,<y>,<z>\n" + "\n".join(ROWS["mot15"]),
        "frame,id,x,y,w,h,flag,class,visibility\n" + "\n".join(ROWS["mot17"]),
        "frame,id,x,y,w,h\n" + "\n".join(ROWS["mot17"]),
        "id xmin ymin xmax ymax frame lost occluded generated label\n" + "\n".join(ROWS["drone"]),
    ],
)
def test_headings_decide_what_the_columns_hold(content, tmp_path):
    assert read(tmp_path, content) == EXPECTED


def test_headings_that_are_not_understood_get_a_warning(tmp_path, caplog):
    assert read(tmp_path, "links,oben,Breite,Höhe\n" + "\n".join(ROWS["otb"])) == EXPECTED
    assert "taken to be OTB's" in caplog.text


@pytest.mark.parametrize("absent", [",,,", "0,0,0,0", "NaN,NaN,NaN,NaN", "-1,-1,-1,-1", "n/a", ""])
@pytest.mark.parametrize("kind", ["otb", "vot"])
def test_an_absent_object_shifts_nothing(kind, absent, tmp_path, caplog):
    first, second = ROWS[kind]
    assert [frame for frame, *_ in read(tmp_path, "\n".join([first, first, absent, second, ""]))] == [0, 1, 3]
    assert "1 of 4 rows are left out: 1 without a box (line 3)" in caplog.text
    assert not absent or read(tmp_path, "\n".join([absent, first]))[0][0] == 1


@pytest.mark.parametrize("empty", [",,,", ""])
def test_an_empty_row_is_no_frame_if_the_others_are_enough(empty, tmp_path):
    first, second = ROWS["otb"]
    assert [frame for frame, *_ in read(tmp_path, "\n".join([first, first, empty, second]), frames=3)] == [0, 1, 2]


def test_rows_that_are_left_out_are_counted_and_can_be_kept(tmp_path, caplog):
    content = "1,1,5,5,9,9,0.9,0,-1\n1,2,5,5,9,9,0.8,1,-1\n1,3,5,5,9,9,0.8,56,-1\n1,4,5,5,9,9,0,3,1"
    for classes, kept in {"": [2], "all": [1, 2, 3], "0, 3": [1, 4]}.items():
        assert [identity for _, identity, _ in read(tmp_path, content, box_classes=classes)] == kept
    assert "3 of 4 rows are left out: 2 of class 0, 56 (lines 1, 3), which --config.box_classes=all" in caplog.text
    with pytest.raises(UserError, match="holds no boxes"):
        read(tmp_path, "\n".join(ROWS["kitti"]), box_classes="pedestrian")


def test_otb_sequences_of_two_objects_or_with_fewer_rows_than_frames(tmp_path, caplog):
    files = {"David": [""], "Jogging": [".1", ".2"], "Human4": [".2"]}
    for name, endings in files.items():
        for frame in range(5 if name == "David" else 2):
            save_image(tmp_path / name / f"img/{frame}.png", np.zeros((4, 4), np.uint8))
        for ending in endings:
            (tmp_path / name / f"groundtruth_rect{ending}.txt").write_text("\n".join(ROWS["otb"]))
    (tmp_path / "Human4/groundtruth_rect.1.txt").touch()

    def found(first):
        sightings = {x.name: x.sightings for x in sequences.find(tmp_path, reading=Reading(first_box_frame=first))}
        return {name: [one[:2] for one in some] for name, some in sightings.items()}

    others = {"Jogging": [(0, 1), (0, 2), (1, 1), (1, 2)], "Human4": [(0, 2), (1, 2)]}
    assert found("David=4") == others | {"David": [(3, 1), (4, 1)]}
    assert not caplog.text
    assert found("4") == found("David=4")
    assert found("") == others | {"David": [(0, 1), (1, 1)]}
    assert "2 rows for 5 frames" in caplog.text
    assert "--config.first_box_frame: with 4" in caplog.text
    with pytest.raises(UserError, match="pass the video's 5 frames"):
        found("5")


def test_detrac_skips_ignored_regions(tmp_path):
    assert read(tmp_path, "\ufeff" + XML.format("", 28)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,1,5,5,9,9\n\n2,1,5,5,0,9", "line 3: the box is 0×9"),
        ("5,5,9,9\n5,NaN,9,9", "line 2: 'NaN'"),
        ("1,1,5,5,9,9\n1,1,6,6,9,9", "line 2: line 1 has the same identity"),
        ("0,1,5,5,9,9", "line 1: the frame is 0"),
        ("1.5,1,5,5,9,9", "line 1: the frame is 1.5"),
        ("1,-1,5,5,9,9,0.8,-1,-1,-1", "line 1: the identity is -1"),
        ("1\t1\t5,250\t5\t9\t9", "line 1: a value is '5,250', whose comma"),
        ("1,1,5,5,9,9,1,1", "line 1: its 8 values are neither"),
        ("1,1,5,5,9,9,1,4.5,7", "line 1: has nine values"),
        ("1,1,5,5,9,9,1\n2,1,5,5", "line 2: has 4 values"),
        ("1,1,5,x,9,9", "line 1: 'x'"),
        ("frame,id,cx,cy,a,b\n1,1,5,5,9,9", "line 1: names only a part of a box"),
        ("file,x1,y1,x2,y2\n1.jpg,5,5,9,9", "line 1: no column is called frame"),
        ("x,y,w,h\n1,5,5,9,9", "line 1: has 4 headings for rows of 5"),
        ("x (%),y (%),w (%),h (%)\n5,5,9,9", "percentages"),
        ("5,5;5;9;9\n1.200;5;9;9", "line 2: a value is '1.200', but others have a decimal comma"),
        ("1,1,0.2,0.433,0.15,0.2", "shares of the frame"),
        ("0 0.2 0.433 0.15 0.2", "shares of the frame"),
        ("frame,x1,y1,x2,y2\n1,0.1,0.2,0.3,1", "shares of the frame"),
        ('5,5,9,9\n"5,5,9,9\n5,5,9,9', "line 2: a quotation mark"),
        (ROWS["kth"][0] + "\n" + ROWS["kth"][0][:-3], "line 2: is not a KTH row"),
        ("frame,id", "holds no boxes"),
        (XML.format("", -1), "line 4: the box is -1×40"),
        (XML.format('<!DOCTYPE a [<!ENTITY w "28">]>', "&w;"), "line 1: has a DOCTYPE"),
        (XML.format("", 28)[:-20], "well-formed"),
    ],
)
def test_doubtful_files_are_refused_with_the_line(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_the_real_files(real_data):
    kitti, mot = (
        annotations.read(real_data / x) for x in ("annotations/kitti_0017.txt", "tracking/KITTI-17/gt/gt.txt")
    )
    assert kitti[0].frame == mot[0].frame == 0
    np.testing.assert_allclose(kitti[0].box, mot[0].box, atol=2)
    assert annotations.read(real_data / "annotations/stanford_drone_quad0.txt")[0].box == (473, 208, 31, 27)
    assert annotations.read(real_data / "annotations/detrac_MVI_39031.xml")[0].box[0] == 745.6
    lengths = {one.name: one.length for one in sequences.find(real_data / "tracking")}
    known = {"Crossing": 120, "KITTI-17": 145, "MOT17-02-FRCNN": 4, "PETS09-S2L1": 795, "TUD-Stadtmitte": 179}
    assert lengths.items() >= known.items()


def test_each_layout_finds_its_boxes(tmp_path):
    layouts = {
        "image_02/0017": ("label_02/0017.txt", "kitti"),
        "videos/quad/video0": ("annotations/quad/video0/annotations.txt", "drone"),
        "Crossing/img": ("Crossing/groundtruth_rect.txt", "otb"),
        "person01_walking_d2": ("KTHBoundingBoxInfo.txt", "kth"),
        "MOT17-02-DPM/img1": ("MOT17-02-DPM/gt/gt.txt", "mot17"),
        "MOT17-02-SDP/img1": ("MOT17-02-SDP/gt/gt.txt", "mot17"),
        "no_boxes": ("calib/0017.txt", "otb"),
    }
    for frames, (path, kind) in layouts.items():
        save_image(tmp_path / frames / "1.png", np.zeros((4, 4), np.uint8))
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("\n".join(ROWS[kind]))
    found = sequences.find(tmp_path)
    assert sorted(one.name for one in found) == ["0017", "Crossing", "MOT17-02-DPM", "person01_walking_d2", "video0"]
    with pytest.raises(UserError, match="ends after 1 frames"):
        list(found[0].frames(2))


def test_augmented_boxes_stay_on_their_objects(tmp_path):
    (sequence,) = sequences.find(write_tracks(tmp_path, count=1, length=12))
    clips = list(track_clips.augmented(sequence, 12, track_clips.Cut(4, 64, 2), 20, np.random.default_rng(0)))
    assert len(clips) == 20
    for clip in clips:
        for frame, (box, absent) in zip(clip["frames"], clip["boxes"], strict=True):
            rows, columns = np.nonzero(frame.mean(axis=-1) > frame.mean(axis=-1).max() / 2.5)
            np.testing.assert_allclose(
                [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1], box, atol=1.6
            )
            assert not absent.any()


@pytest.mark.parametrize(("name", "distractors"), [("MOT17-02", [7]), ("MOT20-01", [6, 7])])
def test_the_rows_that_mot_does_not_score_are_set_aside(name, distractors, tmp_path):
    save_image(tmp_path / name / "img1/1.png", np.zeros((8, 8), np.uint8))
    rows = [f"1,{kind},{kind + 1},1,9,9,{int(kind == 1)},{kind},1" for kind in (1, 3, 6, 7)]
    (tmp_path / name / "gt.txt").write_text("\n".join(rows))
    (found,) = sequences.find(tmp_path)
    assert [one.identity for one in found.sightings] == [1]
    assert found.set_aside == [(0, (kind, 0, 9, 9), kind in distractors) for kind in (3, 6, 7)]
