package files

import (
	"bytes"
	"slices"
)

// pieceLength is about how much of a long List is parsed at a time.
const pieceLength = 64 << 10

// cutDocuments cuts before each "---" line, which YAML allows inside no value.
// It drops %YAML directives, as the parser knows only version 1.1.
func cutDocuments(text []byte) []piece {
	var documents []piece
	start, startLine, offset, number := 0, 1, 0, 1
	for line := range bytes.Lines(text) {
		directive := bytes.HasPrefix(line, []byte("%YAML "))
		if directive || startsWith(line, "---") {
			documents = append(documents, piece{text[start:offset], startLine})
			start, startLine = offset, number
		}
		offset, number = offset+len(line), number+1
		if directive {
			start, startLine = offset, number
		}
	}
	return append(documents, piece{text[start:], startLine})
}

// startsWith reports whether the line begins with the indicator and a gap.
func startsWith(line []byte, indicator string) bool {
	rest, found := bytes.CutPrefix(line, []byte(indicator))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

// cutList cuts a long `kind: List` in block style into runs of whole items,
// and last the List without them. It returns nil for any other document.
func cutList(document piece) []piece {
	const itemsKey, listKind = "\nitems:\n", "\nkind: List\n"
	if len(document.text) < pieceLength {
		return nil
	}
	head, body, found := bytes.Cut(document.text, []byte(itemsKey))
	if !found {
		return nil
	}
	pieces, tail := cutItems(piece{body, document.line + countLines(head) + 2})
	if pieces == nil {
		return nil
	}
	// Blank lines stand in for the items, so that the lines after them keep their numbers.
	gap := bytes.Repeat([]byte{'\n'}, tail.line-pieces[0].line)
	frame := slices.Concat(head, []byte(itemsKey), gap, tail.text)
	if !bytes.Contains(slices.Concat([]byte{'\n'}, frame, []byte{'\n'}), []byte(listKind)) {
		return nil
	}
	return append(pieces, piece{frame, document.line})
}

// cutItems cuts the block sequence that the text starts with, and returns what follows it.
func cutItems(body piece) (pieces []piece, tail piece) {
	indent := len(body.text) - len(bytes.TrimLeft(body.text, " "))
	dash := string(body.text[:indent]) + "-"
	if !startsWith(body.text, dash) {
		return nil, body
	}
	start, startLine, offset, number := 0, body.line, 0, body.line
	for line := range bytes.Lines(body.text) {
		opensItem := startsWith(line, dash)
		if !opensItem && line[0] != ' ' && line[0] != '#' && line[0] != '\n' {
			break
		}
		if opensItem && offset-start >= pieceLength {
			pieces = append(pieces, piece{body.text[start:offset], startLine})
			start, startLine = offset, number
		}
		offset, number = offset+len(line), number+1
	}
	return append(pieces, piece{body.text[start:offset], startLine}), piece{body.text[offset:], number}
}
