package main

import (
	"fmt"
	"strings"
)

type bar struct {
	label string
	value float64
}

type panel struct {
	title, format string
	bars          []bar
}

// chart draws only what this run measured. Each panel has its own scale, which starts at zero.
func (f *figures) chart() string {
	const width, labelWidth, longest, rowHeight = 720, 230, 400, 24
	panels := []panel{
		{"CPU for an update of a locked Deployment", "%.1f floors", []bar{
			{"read the body and allow", 1},
			{"Belay, allowed", f.lockAllow.floors()},
			{"Belay, refused", f.lockDeny.floors()},
			{"stock handler, with no rules", f.lockStock.floors()},
		}},
		{"CPU for a Pod create", "%.1f floors", []bar{
			{"read the body and allow", 1},
			{"Belay, 20 policies", f.podAllow.floors()},
			{"Belay, 200 policies", f.podMore.floors()},
			{"stock handler, with no rules", f.podStock.floors()},
		}},
		{"Time added to a Pod create through the API server", "%.1f ms", []bar{
			{"Belay, 20 screened policies", milliseconds(f.added(belayScreens))},
			{"Belay, 20 that are not screened", milliseconds(f.added(belayValidates))},
			{"native, 20 policies", milliseconds(f.added(nativeValidates))},
			{"Belay, 5 mutations", milliseconds(f.added(belayMutates))},
			{"native, 5 mutations", milliseconds(f.added(nativeMutates))},
		}},
	}
	var body strings.Builder
	y := 0
	for _, p := range panels {
		y += rowHeight * 3 / 2
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y, p.title)
		var greatest float64
		for _, b := range p.bars {
			greatest = max(greatest, b.value)
		}
		for _, b := range p.bars {
			y += rowHeight
			length, colour := longest*max(b.value, 0)/greatest, "#afb8c1"
			if strings.HasPrefix(b.label, "Belay") {
				colour = "#0969da"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`+
				`<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/>`+
				`<text x="%.0f" y="%d">`+p.format+"</text>\n",
				labelWidth-8, y, b.label, labelWidth, y-13, length, colour, labelWidth+length+6, y, b.value)
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `+
		`font-family="sans-serif" font-size="14" fill="#1f2328" role="img">
<title>What Belay costs. Shorter is better.</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+rowHeight, body.String())
}
