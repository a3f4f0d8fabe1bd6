package alert

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/deliver"
)

// A receiver is a way to deliver. Its errors hold neither its address nor an alert.
type receiver struct {
	name    string
	enabled func(config.Alerts) bool
	send    func(context.Context, config.Alerts, *message) error
}

var receivers = [...]receiver{
	{"webhook", func(c config.Alerts) bool { return c.Webhook != "" || c.WebhookFile != "" }, post},
	{"command", func(c config.Alerts) bool { return c.Command != "" }, run},
}

func encode(v any) []byte {
	b, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil { // it must not wedge the queue
		b, _ = json.Marshal(message{Version: 1, Text: "tooltrail has alerts that cannot be written as JSON; see tooltrail findings"})
	}
	return append(b, '\n')
}

// escape keeps text from being a mention or a link in Slack, or markup in a desktop notice.
func escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

func post(ctx context.Context, c config.Alerts, m *message) error {
	u, err := c.URL()
	if err != nil {
		return err
	}
	var payload any = m
	if strings.EqualFold(c.Format, "slack") || c.Format == "" && u.Hostname() == "hooks.slack.com" {
		payload = struct {
			Text     string `json:"text"`
			Markdown bool   `json:"mrkdwn"`
			Links    bool   `json:"unfurl_links"`
			Media    bool   `json:"unfurl_media"`
		}{Text: escape(m.Text)}
	}
	return deliver.Post(ctx, u.String(), "application/json", encode(payload))
}

// run gives the command the alerts as data only: on stdin and in two variables.
func run(ctx context.Context, c config.Alerts, m *message) error {
	return deliver.Command(ctx, c.Command, encode(m), "ALERT_TITLE="+m.title(), "ALERT_TEXT="+escape(m.body()))
}
