// Package version says which release this build is.
package version

import "strings"

// The release that this source is, or leads up to.
const release = "0.1.0"

// tag is set by the linker, in a build from a tagged history.
var tag string

// String returns the version, such as 0.1.0.
func String() string {
	if tag == "" {
		return release
	}
	return strings.TrimPrefix(tag, "v")
}
