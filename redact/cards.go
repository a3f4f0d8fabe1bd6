package redact

import "strings"

// issuers lists the ranges that card numbers start in, and their lengths.
var issuers = [...]struct {
	low, high string
	digits    int
}{
	{"4", "4", 16}, {"51", "55", 16}, {"2221", "2720", 16}, // Visa, Mastercard
	{"34", "34", 15}, {"37", "37", 15}, // American Express
	{"6011", "6011", 16}, {"644", "659", 16}, {"62", "62", 16}, // Discover, UnionPay
	{"3528", "3589", 16}, {"300", "305", 14}, {"36", "36", 14}, {"38", "39", 14}, // JCB, Diners Club
}

const minCard = 14

// cards finds card numbers, whole or in groups.
func (v *view) cards(w span) {
	t := v.text
	// Of any two neighbours in a card number one is a digit, so most text is skipped.
	for i := w.from + minCard - 2; i+1 < w.to; i += minCard - 1 {
		if !is(t[i], digit) && !is(t[i+1], digit) {
			continue
		}
		from, to := skipBack(t, i, digit|blank|dash), skip(t, i, digit|blank|dash)
		for start := from; start+minCard <= to; start++ {
			if is(t[start], digit) && !is(at(t, start-1), nameChar|plusSlash) {
				v.card(start)
			}
		}
		i = to
	}
}

func (v *view) card(from int) {
	t := v.text
	var buf [16]byte
	digits, to := buf[:0], from
	for group := 0; ; group++ {
		end := skip(t, to, digit)
		if end-to < 4 || len(digits)+end-to > len(buf) {
			return
		}
		digits, to = append(digits, t[to:end]...), end
		if len(digits) >= minCard {
			break
		}
		if at(t, to) != ' ' && at(t, to) != '-' {
			return
		}
		to++
	}
	if is(at(t, to), identChar) || is(at(t, to), dot|dash) && is(at(t, to+1), alnum) || !luhn(digits) || v.identifierAt(from) {
		return
	}
	for _, issuer := range issuers {
		if prefix := string(digits[:len(issuer.low)]); len(digits) == issuer.digits && issuer.low <= prefix && prefix <= issuer.high {
			v.report(span{from, to}, strings.Clone(string(digits)), kindCard, ruleCard)
		}
	}
}

func luhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		n := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			n = n*2%10 + n/5
		}
		sum += n
	}
	return sum%10 == 0
}
