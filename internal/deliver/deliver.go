// Package deliver sends a message off the host: to a URL, or to a command of the
// admin's. Its errors hold neither the address, which may be a secret, nor the message.
package deliver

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
)

// Post sends body to a URL, which must answer with a status of 2xx.
func Post(ctx context.Context, address, contentType string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return withoutAddress(err)
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "tooltrail")
	client := http.Client{
		Timeout: 10 * time.Second,
		// Following a redirect would turn the POST into a GET, and lose the message.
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

// Command runs a shell command with body as its input, and with more variables.
func Command(ctx context.Context, command string, body []byte, variables ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Stdin = bytes.NewReader(body)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "TOOLTRAIL_") || strings.HasPrefix(v, "NOTIFY_SOCKET=") // secrets, and the service's own line to systemd
	}), variables...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) { // which follows a success
		return err
	}
	return nil
}
