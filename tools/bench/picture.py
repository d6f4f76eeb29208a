"""Draws a timeline as SVG: a bar for each step that took a second or more, red on the critical path."""

from html import escape

from .timeline import Timeline

_LABELS, _BARS, _ROW, _TOP = 230, 620, 15, 26


def draw(timeline: Timeline) -> str:
    shown = [span for span in timeline.spans if span.end - span.start >= 1]
    scale, height = _BARS / timeline.seconds, _TOP + _ROW * len(shown) + 8
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for second in range(0, int(timeline.seconds) + 1, 10 if timeline.seconds < 150 else 30):
        x = _LABELS + second * scale
        parts.append(f'<path d="M{x:.0f} {_TOP - 6}V{height}" stroke="#ddd"/>')
        parts.append(f'<text x="{x:.0f}" y="14" text-anchor="middle">{second} s</text>')
    for row, span in enumerate(shown):
        x, y, width = _LABELS + span.start * scale, _TOP + _ROW * row, (span.end - span.start) * scale
        colour = "#c0392b" if span in timeline.critical else "#9fb3c8"
        parts.append(f'<text x="{_LABELS - 8}" y="{y + 10}" text-anchor="end">{escape(span.name)}</text>')
        parts.append(f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{_ROW - 3}" fill="{colour}"/>')
    size = f'width="{_LABELS + _BARS + 20}" height="{height}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
