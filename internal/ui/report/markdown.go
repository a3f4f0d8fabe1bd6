package report

import (
	_ "embed"
	"fmt"
	"io"
	"strings"
	"text/template"

	"github.com/tooltrail/tooltrail/internal/ui/table"
)

//go:embed report.md.tmpl
var markdown string

// The most of one command that a document quotes.
const (
	QuoteBytes = 4000
	QuoteLines = 40
)

// WriteMarkdown writes the report as GitHub's Markdown. Stored text stands only in
// code spans and blocks, where no renderer finds markup, links or mentions.
func (r *Report) WriteMarkdown(w io.Writer) error {
	t, err := template.New("").Funcs(Funcs()).Funcs(template.FuncMap{"span": span, "block_of": block}).Parse(markdown)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

// fence returns a run of backticks that text does not have.
func fence(text string) string {
	run, least := 0, 3
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// span spells out bars and backticks, since renderers differ on how a table's cell may hold them.
func span(text string) string {
	if text = strings.NewReplacer("|", `\x7c`, "`", `\x60`).Replace(table.Safe(text)); strings.TrimSpace(text) == "" {
		return "–"
	} else if strings.HasSuffix(text, `\`) {
		text = " " + text + " "
	}
	return "`" + text + "`"
}

func block(text string) string {
	head, left := Clip(text, QuoteBytes, QuoteLines)
	if head = Visible(head); left > 0 {
		head += fmt.Sprintf("\n… %s more", count(left, "byte"))
	}
	ticks := fence(head)
	return ticks + "text\n" + head + "\n" + ticks
}

// Visible spells out the characters that hide or reorder text, and keeps lines and tabs.
func Visible(text string) string {
	var b strings.Builder
	for {
		i := strings.IndexAny(text, "\n\t")
		if i < 0 {
			return b.String() + table.Safe(text)
		}
		b.WriteString(table.Safe(text[:i]))
		b.WriteByte(text[i])
		text = text[i+1:]
	}
}
