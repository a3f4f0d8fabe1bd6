package store

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/call"
)

// A pathTest is a condition on a stored path, x, with a hint for the index of paths.
type pathTest struct {
	hint, test fragment
	// What the stored path must be to stand for the wanted one without matching it: a pattern, or maybe a folder.
	indirect bool
}

var homePath = regexp.MustCompile(`(?s)^/(?:home/([^/]+)|(root))(/.*)?$`)

// pathTests returns the ways in which a stored path can be one that a glob wants.
func pathTests(glob string) []pathTest {
	tests := append(covering(glob), matching(glob, pathPattern(glob)))
	// A command's ~ and $HOME are stored as ~, which is the home of whoever ran it.
	if home := homePath.FindStringSubmatch(glob); home != nil {
		below := "/" + strings.TrimPrefix(home[3], "/")
		for _, t := range append(covering("~"+below), matching(below, strings.Replace(pathPattern(below), "^", "^~", 1))) {
			t.test = and(sql("match(user, ?)", pathPattern(home[1]+home[2])), t.test)
			tests = append(tests, t)
		}
	}
	return tests
}

// matching finds the stored paths that match a glob, or lie under one that does.
func matching(glob, pattern string) (t pathTest) {
	whole, _ := words("/"+strings.ReplaceAll(glob, ".", ".0")+"/", func(c byte) bool { return c < 0x80 && c != '*' && c != '?' })
	if len(whole) > 0 && !strings.ContainsAny(glob, "[{") {
		t.hint = sql("hasAllTokens("+indexedPaths+", ?)", whole[:min(len(whole), 32)])
	}
	t.test = sql("match(x, ?)", pattern)
	return t
}

// asExpression turns a stored pattern into a regular expression. As in a shell, a leading * passes over hidden files.
func asExpression(pattern string) fragment {
	text := sql("regexpQuoteMeta(" + pattern + ")")
	for pair := range slices.Chunk([]string{`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `/\*`, `/([^./][^/]*)?`, `\*`, `[^/]*`, `\?`, `[^/]`}, 2) {
		text = sql("replaceAll(?, ?, ?)", text, pair[0], pair[1])
	}
	return text
}

// covering finds the stored folders and patterns that take in a path. Of a
// relative one it knows only the names that are given.
func covering(wanted string) (tests []pathTest) {
	const deepest = 32
	wanted = strings.ToValidUTF8(strings.TrimRight(wanted, "/"), "\uFFFD")
	names := strings.Split(wanted, "/")
	if names[0] == "" || names[0] == "~" {
		var folders []string
		for i := range names[:min(len(names), deepest)] {
			folders = append(folders, call.FolderWord(strings.Join(names[:i+1], "/")))
		}
		return []pathTest{{inReach(folders...), fits(sql("?", wanted), asExpression("trimRight(x, '/')")), true}}
	}
	const literal = `replaceRegexpOne(x, '/[^/]*[*\x3f].*$', '')` // the folder before the first wildcard
	for i := range names[:min(len(names)-1, 4)] {
		folder, rest := strings.Join(names[:i+1], "/"), strings.Join(names[i+1:], "/")
		test := and(sql("endsWith("+literal+", ?)", "/"+folder), fits(sql("concat("+literal+", ?)", "/"+rest), asExpression("x")))
		tests = append(tests, pathTest{inReach(call.FolderWord(path.Base(folder))), test, true})
	}
	if len(names) == 1 && !strings.ContainsAny(wanted, "*?[{") { // a pattern that is more than stars may fit the name
		last := "concat('/', splitByChar('/', x)[-1])"
		test := and(sql("match(x, ?)", `[^/*][^/]*$|[*][^/*]`), sql("match(x, ?)", `[*?][^/]*$`), fits(sql("?", "/"+wanted), asExpression(last)))
		tests = append(tests, pathTest{inReach(call.PatternWord), test, true})
	}
	return tests
}

func inReach(words ...string) fragment { return sql("hasAnyTokens("+indexedPaths+", ?)", words) }

func fits(wanted, expression fragment) fragment {
	return sql("match(?, concat('^', ?, '(/|$)'))", sql("materialize(?)", wanted), expression)
}

// on returns the test for an item of a column.
func (t pathTest) on(column string) fragment {
	if t.indirect && column != "files_deleted" && column != "files_staged" { // reading a folder's name reads nothing in it
		return sql("if(match(x, ?), ?, 0)", "[*?]", t.test)
	}
	return t.test
}

// touches matches a call with a wanted path in one of the columns.
func touches(globs []string, columns ...string) fragment {
	return anyOf(globs, func(glob string) fragment {
		return or(each(pathTests(glob), func(t pathTest) fragment {
			return and(t.hint, anyOf(columns, func(column string) fragment { return sql("arrayExists(x -> ?, "+column+")", t.on(column)) }))
		})...)
	})
}

// narrowed returns the items of a column that are wanted by each of the lists that has any globs.
func narrowed(column string, lists ...[]string) fragment {
	wanted := and(each(lists, func(globs []string) fragment {
		return anyOf(globs, func(glob string) fragment {
			return or(each(pathTests(glob), func(t pathTest) fragment { return t.on(column) })...)
		})
	})...)
	if wanted.empty() {
		return sql(column)
	}
	return sql("arrayFilter(x -> ?, "+column+")", wanted)
}
