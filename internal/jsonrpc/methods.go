package jsonrpc

// The MCP methods that the bridge acts on. All others pass through.
const (
	Initialize   = "initialize"
	Discover     = "server/discover"
	Ping         = "ping"
	ListTools    = "tools/list"
	CallTool     = "tools/call"
	Subscribe    = "resources/subscribe"
	Unsubscribe  = "resources/unsubscribe"
	SetLevel     = "logging/setLevel"
	Listen       = "subscriptions/listen"
	Elicit       = "elicitation/create"
	GetTask      = "tasks/get"
	TaskResult   = "tasks/result"
	UpdateTask   = "tasks/update"
	CancelTask   = "tasks/cancel"
	ReadResource = "resources/read"
	GetPrompt    = "prompts/get"

	Initialized  = "notifications/initialized"
	Cancelled    = "notifications/cancelled"
	Progress     = "notifications/progress"
	Acknowledged = "notifications/subscriptions/acknowledged"
	ToolsChanged = "notifications/tools/list_changed"
	TaskStatus   = "notifications/tasks/status"
	RootsChanged = "notifications/roots/list_changed"
)
