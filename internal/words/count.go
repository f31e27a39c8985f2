package words

import (
	"strconv"
	"strings"
)

// Integer is any type of count.
type Integer interface{ ~int | ~int32 | ~int64 }

// Whole writes 12345 as "12,345".
func Whole[N Integer](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	first := len(digits) - len(strings.TrimPrefix(digits, "-"))
	for at := len(digits) - 3; at > first; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count writes "1 node" or "3 nodes".
func Count[N Integer](n N, noun string) string { return Whole(n) + " " + Pick(n, noun, noun+"s") }

// Pick chooses the singular or the plural, for words that take more than an s.
func Pick[N Integer](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
