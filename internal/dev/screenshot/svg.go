package main

import (
	"cmp"
	"fmt"
	"html"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth, cellHeight, margin = 8.4, 17.0, 14.0
	background, foreground        = "#15181e", "#d8dee9"
)

var palette = [8]string{"#3b4252", "#ff6b74", "#8fd080", "#ebcb8b", "#79b0f2", "#d49be0", "#6fcfdc", "#d8dee9"}

// pen is the state that SGR sequences set.
type pen struct {
	color                string
	bold, faint, reverse bool
}

func (p *pen) apply(parameters string) {
	for parameter := range strings.SplitSeq(parameters, ";") {
		switch code, _ := strconv.Atoi(parameter); {
		case code == 0:
			*p = pen{}
		case code == 1:
			p.bold = true
		case code == 2:
			p.faint = true
		case code == 7 || code == 27:
			p.reverse = code == 7
		case code == 22:
			p.bold, p.faint = false, false
		case code == 39:
			p.color = ""
		case code >= 30 && code <= 37 || code >= 90 && code <= 97:
			p.color = palette[code%10]
		}
	}
}

// svg draws a screen as tmux prints it.
func svg(screen string, columns, rows int) string {
	var out strings.Builder
	width, height := float64(columns)*cellWidth+2*margin, float64(rows)*cellHeight+2*margin
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" width="%.0[1]f" height="%.0[2]f" font-size="14" `+
		`font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">`+"\n", width, height)
	fmt.Fprintf(&out, `<title>anpctl inspect --demo</title><rect width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n", background)
	var p pen
	for row, line := range strings.Split(screen, "\n") {
		column := 0
		for i, text := range strings.Split(line, "\x1b[") {
			if i > 0 {
				var parameters string
				parameters, text, _ = strings.Cut(text, "m")
				p.apply(parameters)
			}
			column = p.draw(&out, text, column, row)
		}
		out.WriteByte('\n')
	}
	return strings.TrimSpace(out.String()) + "\n</svg>\n"
}

// draw places each character in its own cell, so that the columns align in any font.
func (p pen) draw(out *strings.Builder, text string, column, row int) (next int) {
	x := func(column int) string { return strconv.FormatFloat(margin+float64(column)*cellWidth, 'f', 1, 64) }
	top, color := margin+float64(row)*cellHeight, cmp.Or(p.color, foreground)
	if p.reverse && text != "" {
		fmt.Fprintf(out, `<rect x="%s" y="%.0f" width="%.1f" height="%.0f" fill="%s"/>`,
			x(column), top, float64(ansi.StringWidth(text))*cellWidth, cellHeight, color)
		color = background
	}
	var places []string
	var glyphs strings.Builder
	for _, char := range text {
		if char != ' ' {
			places = append(places, x(column))
			glyphs.WriteRune(char)
		}
		column += ansi.StringWidth(string(char))
	}
	if len(places) == 0 {
		return column
	}
	style := ""
	if p.bold {
		style += ` font-weight="bold"`
	}
	if p.faint {
		style += ` opacity=".58"`
	}
	fmt.Fprintf(out, `<text x="%s" y="%.0f" fill="%s"%s>%s</text>`,
		strings.Join(places, " "), top+13, color, style, html.EscapeString(glyphs.String()))
	return column
}
