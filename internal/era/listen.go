package era

import (
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// ListenRequest asks a modern server for what a legacy host would get without asking: the changes
// that the capabilities announce, and those of the subscribed resources. It is nil if there is nothing.
func ListenRequest(capabilities jsonrpc.Value, subscribed []string) *jsonrpc.Message {
	var filter jsonrpc.Value
	for _, feature := range []string{"tools", "prompts", "resources"} {
		if capabilities.Get(feature, "listChanged").IsTrue() {
			filter = filter.With(jsonrpc.Value("true"), feature+"ListChanged")
		}
	}
	if len(subscribed) > 0 {
		filter = filter.With(jsonrpc.Encode(subscribed), "resourceSubscriptions")
	}
	if filter == nil {
		return nil
	}
	return jsonrpc.NewRequest(jsonrpc.Listen, jsonrpc.Value(nil).With(filter, "notifications"))
}

// ListensFor reports whether a subscriptions/listen request wants the changes of a feature's list.
func ListensFor(listen *jsonrpc.Message, feature string) bool {
	return listen.Field("notifications").Get(feature + "ListChanged").IsTrue()
}

// Tagged returns the notification as one of the subscription with this id.
func Tagged(notification *jsonrpc.Message, id jsonrpc.Value) *jsonrpc.Message {
	return notification.Edited(notification.SettingParam("_meta", notification.Field("_meta").With(id, subscriptionKey)))
}

// Untagged returns the notification as a legacy host expects it.
func Untagged(notification *jsonrpc.Message) *jsonrpc.Message {
	return notification.Edited(notification.SettingParam("_meta", notification.Field("_meta").Without(subscriptionKey)))
}

// ListenEnded is the result that closes a subscription in good order.
func ListenEnded(id jsonrpc.Value) jsonrpc.Value {
	return Complete(jsonrpc.Value("{}")).With(id, "_meta", subscriptionKey)
}

// Accepted returns a test of whether an acknowledgement includes a resource.
// One that names no notifications at all is taken to include every one.
func Accepted(acknowledgement *jsonrpc.Message) func(uri string) bool {
	honoured, uris := acknowledgement.Field("notifications"), map[string]bool{}
	for _, uri := range honoured.Get("resourceSubscriptions").Members() {
		uris[uri.Text()] = true
	}
	all := !honoured.IsObject()
	return func(uri string) bool { return all || uris[uri] }
}
