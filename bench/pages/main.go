// Command pages times each page of the console in its default range. It needs
// tooltrail on the PATH, and a collector that serves a folder which ../history has filled.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	dir  = flag.String("dir", filepath.Join(os.TempDir(), "tooltrail-history"), "the collector's `folder`")
	runs = flag.Uint("runs", 7, "of each page, after the first")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	web := exec.Command("tooltrail", "--dir", *dir, "web")
	web.Stderr = os.Stderr
	out, err := web.StdoutPipe()
	if err = errors.Join(err, web.Start()); err != nil {
		return err
	}
	defer func() { _ = web.Process.Signal(os.Interrupt); _ = web.Wait() }()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if base := strings.TrimSpace(lines.Text()); strings.HasPrefix(base, "http://") {
			return measure(base)
		}
	}
	return errors.New("the console did not start")
}

func measure(base string) error {
	fmt.Printf("%-10s %8s %8s %8s %8s\n", "page", "KiB", "first", "median", "slowest")
	link, session := regexp.MustCompile(`"\./(session\?[^"#]*)`), ""
	for _, name := range []string{"overview", "search", "sessions", "session", "findings", "secrets", "coverage", "all time"} {
		path, special := map[string]string{"overview": "", "session": session, "all time": "?since=10y"}[name]
		if !special {
			path = name
		}
		var page []byte
		var times []time.Duration
		for range *runs + 1 {
			began := time.Now()
			response, err := http.Get(base + path)
			if err != nil {
				return err
			}
			page, err = io.ReadAll(response.Body)
			if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
				return errors.Join(fmt.Errorf("%s: %s", name, response.Status), err)
			}
			times = append(times, time.Since(began).Round(time.Millisecond))
		}
		if name == "sessions" {
			all := link.FindAllSubmatch(page, -1)
			if all == nil {
				return errors.New("the default range is empty, so its times would mean nothing; fill a new folder")
			}
			session = html.UnescapeString(string(all[len(all)-1][1]))
		}
		first := times[0]
		slices.Sort(times)
		fmt.Printf("%-10s %8d %8v %8v %8v\n", name, len(page)>>10, first, times[len(times)/2], times[len(times)-1])
	}
	return nil
}
