package text

import "strings"

// Suggest returns "; did you mean NAME?" for the known name that a word is most likely a slip for, or "".
func Suggest(word string, known []string) string {
	const longest = 100 // beyond which nobody has typed it
	typed := []rune(strings.ToLower(word))
	best, least := "", 2+len(typed)/5
	for _, name := range known {
		candidate := []rune(strings.ToLower(name))
		if max(len(typed), len(candidate)) > longest {
			continue
		}
		edits := distance(typed, candidate)
		if len(typed) >= 3 && strings.Contains(string(candidate), string(typed)) {
			edits = min(edits, 1)
		}
		if edits < least {
			best, least = name, edits
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
