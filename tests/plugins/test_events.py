from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from healthkit_plugins.events import JsonLines, ServerSentEvents

line = st.text('ab :{}"é😀\u2028\x85\x0c', max_size=8)
event = st.tuples(st.sampled_from(["", "delta"]), st.lists(line, min_size=1, max_size=3))
line_end = st.sampled_from(["\n", "\r\n", "\r"])
cuts = st.lists(st.integers(0, 300), max_size=40)
mark = st.sampled_from(["", "\ufeff"])


def read(stream, text, cuts):
    data = text.encode()
    edges = sorted([0, *cuts, max(len(data), 300)])
    chunks = [data[start:end] for start, end in pairwise(edges)]
    return [event for chunk in chunks for event in stream.feed(chunk)] + list(stream.close())


@given(st.lists(event, max_size=5), line_end, cuts, mark)
def test_events_come_back_whatever_the_chunks_and_line_ends(events, end, cuts, mark):
    lines = []
    for name, data in events:
        lines += [f"event:{name}"] * bool(name) + [": a comment", "id: 7", "retry: 10"]
        lines += [*(f"data: {each}" for each in data), ""]
    stream = ServerSentEvents()
    expected = [(name, "\n".join(data)) for name, data in events if "".join(data).strip()]
    assert read(stream, mark + end.join(lines), cuts) == expected
    assert stream.stray == []


@given(st.lists(line.map("{".__add__), max_size=8), line_end, cuts, mark)
def test_json_lines_come_back_whatever_the_chunks_and_line_ends(lines, end, cuts, mark):
    assert [event.data for event in read(JsonLines(), mark + end.join(lines), cuts)] == lines


def test_lines_of_another_format_are_kept_apart():
    stream = ServerSentEvents()
    assert read(stream, "<html>\ndata:1\n\n</html>", []) == [("", "1")]
    assert stream.stray == ["<html>", "</html>"]
