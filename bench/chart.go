package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws a panel of bars for each speed part, two abreast, or returns "" if
// none was measured.
func chart(rs results) string {
	const panelWidth, labelWidth, barWidth, line, margin = 450, 140, 240, 19, 16
	var body strings.Builder
	panels, top, bottom := 0, 0, 0
	for _, p := range parts {
		trials := rs.measured(p.name)
		if p.group != "speed" || len(trials) == 0 {
			continue
		}
		if panels%2 == 0 {
			top = bottom
		}
		column := trials[0].runs[0][0].name
		longest := max(1, most(trials, func(t *trial) float64 { return t.value(column) }))
		x, y := margin+panels%2*panelWidth, top+2*margin
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-size="14" font-weight="bold">%s (%s)</text>`+"\n",
			x, y, html.EscapeString(p.title), column)
		y += margin / 2
		for _, t := range trials {
			colour := "#8c959f" // a peer
			if isPeerlock(t.system) {
				colour = "#0969da"
				if t.system.client || t.system.tls {
					colour = "#80b9f5"
				}
			}
			y += line
			width := int(t.value(column) / longest * barWidth)
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, x+labelWidth-6, y, t.system.name)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`,
				x+labelWidth, y-11, max(width, 1), colour)
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text>`+"\n", x+labelWidth+width+5, y, format(t.value(column)))
		}
		panels, bottom = panels+1, max(bottom, y+margin)
	}
	if panels == 0 {
		return ""
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d"
 font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Locks a second, by workload and system. Longer is better.</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, min(panels, 2)*panelWidth+2*margin, bottom, &body)
}
