package jsonrpc

import "bytes"

// Salvage reads what it can from the two ends of a message that was too large to keep, so that
// the call it belongs to can fail instead of hanging. SDKs put the id before or after the payload.
func Salvage(ends []byte) (id Value, isResponse bool) {
	if start := skipSpace(ends, 0); at(ends, start) == '{' {
		walk(ends, start, func(key Value, start int) int {
			isResponse = key.Is("result") || key.Is("error")
			if isResponse || key.Is("params") {
				return bad
			}
			end := skipValue(ends, start)
			if end != bad && key.Is("id") {
				id = ends[start:end]
			}
			return end
		})
	}
	// Only an id of the outermost object is followed by exactly the rest of one object.
	for last := len(ends); id == nil && last > 0; {
		if last = bytes.LastIndex(ends[:last], []byte(`"id"`)); last >= 0 {
			if rest := Value(bytes.TrimSpace(append([]byte{'{'}, ends[last:]...))); skipValue(rest, 0) == len(rest) {
				id = rest.Get("id")
			}
		}
	}
	if !id.IsString() && !id.IsNumber() {
		return nil, isResponse
	}
	return id, isResponse
}
