// Command redact measures the redactor beside betterleaks, both as libraries on
// one core, in CPU time. betterleaks only finds secrets; we also rewrite them.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"go/build"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/betterleaks/betterleaks/detect"

	"github.com/tooltrail/tooltrail/redact"
)

func main() {
	calls := flag.String("calls", "", "JSON lines of tool calls, gzipped or not (default: edits made from the 1 MB file)")
	file := flag.String("file", "", "text whose first 1 MB is written in one call (default: Go's net/http)")
	profile := flag.String("cpuprofile", "", "write a CPU profile of our side alone")
	flag.Parse()
	runtime.GOMAXPROCS(1)

	ours := must(redact.New(redact.Options{Key: []byte("bench")}))
	theirs := must(detect.NewDetectorDefaultConfig())
	if *profile != "" {
		must(0, pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	compare := func(name string, events, texts []string) {
		size := len(strings.Join(texts, ""))
		a := cpuTime(func() {
			for _, event := range events {
				ours.Together([]redact.Part{{Data: event, JSON: true}})
			}
		})
		b := math.NaN()
		if *profile == "" {
			b = cpuTime(func() {
				for _, text := range texts {
					theirs.DetectString(text)
				}
			})
		}
		fmt.Printf("%-12s tooltrail %6.1f MB/s (%.1f µs each)   betterleaks %6.1f MB/s   %.1fx\n",
			name, float64(size)/a/1e6, a/float64(len(events))*1e6, float64(size)/b/1e6, b/a)
	}

	path, text := source(*file)
	lines := edits(path, text)
	if *calls != "" {
		lines = strings.Split(strings.TrimSpace(read(*calls)), "\n")
	}
	compare(fmt.Sprint(len(lines), " calls"), lines, lines)
	compare("1 MB file", []string{call(path, "content", text)}, []string{text})

	shown := redact.Shown{Part: redact.Part{Data: call(path, "content", text[:256<<10]), JSON: true}, Limit: 256 << 10}
	fmt.Printf("searching 256 KiB of output takes %.1f ms\n", 1e3*cpuTime(func() { ours.Seen(shown) }))
}

func source(file string) (path, text string) {
	paths := []string{file}
	if file == "" {
		paths = must(filepath.Glob(filepath.Join(build.Default.GOROOT, "src/net/http/*.go")))
	}
	for _, path = range paths {
		text += read(path)
	}
	if text == "" {
		log.Fatal("there is no text to measure with; set GOROOT, or name a file with -file")
	}
	return path, strings.Repeat(text, 1+1e6/len(text))[:1e6]
}

func edits(path, text string) (lines []string) {
	for ; len(text) > 1000; text = text[1000:] {
		lines = append(lines, call(path, "new_string", text[:1000]))
	}
	return lines
}

func call(path, field, text string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	must(0, encoder.Encode(map[string]string{"file_path": path, field: text}))
	return b.String()
}

func read(path string) string {
	data := must(os.ReadFile(path))
	if strings.HasSuffix(path, ".gz") {
		data = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))))
	}
	return string(data)
}

// cpuTime is the seconds that one run takes, in the best of five rounds after a warm-up.
func cpuTime(run func()) float64 {
	now := func() time.Duration {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	run()
	best := math.Inf(1)
	for range 5 {
		start, runs := now(), 0.0
		for ; now()-start < 300*time.Millisecond; runs++ {
			run()
		}
		best = min(best, (now()-start).Seconds()/runs)
	}
	return best
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
