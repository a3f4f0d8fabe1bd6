package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/config"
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
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(encode(payload)))
	if err != nil {
		return withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tooltrail")
	client := http.Client{
		Timeout: 10 * time.Second,
		// Following a redirect would turn the POST into a GET, and lose the alert.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}

// withoutAddress names the cause of a request's error, whose own text has the URL.
func withoutAddress(err error) error {
	var errno syscall.Errno
	switch {
	case errors.As(err, &errno):
		return errno
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its host name does not resolve")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate is not trusted")
	case os.IsTimeout(err):
		return errors.New("it did not answer in time")
	}
	return errors.New("the connection failed")
}

// run gives the command the alerts as data only: on stdin and in two variables.
func run(ctx context.Context, c config.Alerts, m *message) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Command)
	cmd.Stdin = bytes.NewReader(encode(m))
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "TOOLTRAIL_") || strings.HasPrefix(v, "NOTIFY_SOCKET=") // secrets, and the service's own line to systemd
	}), "ALERT_TITLE="+m.title(), "ALERT_TEXT="+escape(m.body()))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) { // which follows a success
		return err
	}
	return nil
}
