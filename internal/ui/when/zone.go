package when

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Zone returns a name by which ClickHouse knows the local time zone. If the zone
// has none, it is a name for the present offset.
func Zone() string {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set || name == "/etc/localtime" {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, short, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = short
	}
	if _, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return name
	}
	_, offset := time.Now().Zone()
	sign := "+"
	if offset < 0 {
		sign, offset = "-", -offset
	}
	return fmt.Sprintf("Fixed/UTC%s%02d:%02d:00", sign, offset/3600, offset/60%60)
}
