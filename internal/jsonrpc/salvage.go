package jsonrpc

import "bytes"

// longestTail is how far from a message's end an id is looked for. Each candidate costs a scan of the rest.
const longestTail = 2 << 10

// Salvage reads what it can from the two ends of a message that is too large or invalid, so that
// the call it belongs to can fail instead of hanging. SDKs put the id before or after the payload.
// Until the message has ended, only its start counts: any inner object could pass for its end.
func Salvage(message []byte, ended bool) (id Value, isResponse bool) {
	if id, isResponse = salvageStart(message); id == nil && ended {
		id = lastID(message[max(0, len(message)-longestTail):])
	}
	if !id.IsString() && !id.IsNumber() {
		return nil, isResponse
	}
	return id, isResponse
}

func salvageStart(message []byte) (id Value, isResponse bool) {
	start := skipSpace(message, 0)
	if at(message, start) != '{' {
		return nil, false
	}
	var hasVersion, hasMethod bool
	end := walk(message, start, func(key Value, start int) int {
		isResponse = key.Is("result") || key.Is("error")
		if isResponse || key.Is("params") && at(message, start) != 'n' {
			return bad
		}
		end := skipValue(message, start)
		if end != bad && key.Is("id") {
			id = message[start:end]
		}
		hasVersion, hasMethod = hasVersion || key.Is("jsonrpc"), hasMethod || key.Is("method") && at(message, start) == '"'
		return end
	})
	// JavaScript leaves out a result that is undefined.
	return id, isResponse || end != bad && id != nil && hasVersion && !hasMethod
}

// lastID relies on this: only an id of the outermost object is followed by exactly the rest of one object.
func lastID(tail []byte) Value {
	for last := len(tail); ; {
		if last = bytes.LastIndex(tail[:last], []byte(`"id"`)); last < 0 {
			return nil
		}
		if rest := Value(bytes.TrimSpace(append([]byte{'{'}, tail[last:]...))); skipValue(rest, 0) == len(rest) {
			return rest.Get("id")
		}
	}
}
