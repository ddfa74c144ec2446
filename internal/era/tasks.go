package era

import (
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// Tasks come in two designs: basic/utilities/tasks of 2025-11-25, and the extension of 2026-07-28 (SEP-2663).
const (
	tasksExtension = metaPrefix + "tasks"
	relatedTaskKey = metaPrefix + "related-task"
)

// HasTasks reports whether a server's or a host's capabilities include the extension.
func HasTasks(capabilities jsonrpc.Value) bool {
	return capabilities.Mentions(`tasks"`) && capabilities.Get("extensions", tasksExtension).IsSet()
}

// HasLegacyTasks reports whether a server's capabilities let a tool call be a task of 2025-11-25.
func HasLegacyTasks(capabilities jsonrpc.Value) bool {
	return capabilities.Mentions(`tasks"`) && capabilities.Get("tasks", "requests", "tools", "call").IsSet()
}

// MayConcernTask reports whether a request can start a task or is about one.
func MayConcernTask(request *jsonrpc.Message) bool {
	return request.Method == jsonrpc.CallTool || strings.HasPrefix(request.Method, "tasks/")
}

// TakesTask reports whether the host that made a request is ready for a task as its answer.
func TakesTask(request *jsonrpc.Message) bool {
	return request.Field("task").IsSet() || HasTasks(request.Field("_meta").Get(capabilitiesKey))
}

// WithTasks returns a hello that declares the extension.
func (h *Hello) WithTasks() *Hello {
	return h.declaring(h.Capabilities.With(jsonrpc.Value("{}"), "extensions", tasksExtension))
}

// DeclaringTasks returns a modern request that declares the extension.
func DeclaringTasks(request *jsonrpc.Message) *jsonrpc.Message {
	meta := request.Field("_meta").With(jsonrpc.Value("{}"), capabilitiesKey, "extensions", tasksExtension)
	return request.Edited(request.SettingParam("_meta", meta))
}

// TaskOptional returns a tool that no longer requires a task, which would make most hosts hide it.
func TaskOptional(tool jsonrpc.Value) jsonrpc.Value {
	if !tool.Mentions("taskSupport") || !tool.Get("execution", "taskSupport").Is("required") {
		return tool
	}
	return tool.With(jsonrpc.Quote("optional"), "execution", "taskSupport")
}

// RelatedTask returns the mark of a message that belongs to a task of 2025-11-25, or nil.
func RelatedTask(m *jsonrpc.Message) jsonrpc.Value { return m.Field("_meta").Get(relatedTaskKey) }

// RelatingTo returns a response with that mark. With nil it has none.
func RelatingTo(response *jsonrpc.Message, task jsonrpc.Value) *jsonrpc.Message {
	switch meta := response.Field("_meta"); {
	case response.Error != nil, task == nil && meta.Get(relatedTaskKey) == nil:
		return response
	case task == nil:
		return response.Edited(jsonrpc.Edit{Part: meta, With: meta.Without(relatedTaskKey)})
	}
	return jsonrpc.NewResult(response.Result.With(task, "_meta", relatedTaskKey))
}

// A Task is the state of one, in either design.
type Task struct {
	ID, Status, Message string
	PollInterval        time.Duration // 0 if the server names none
}

// TaskOf reads the result of tasks/get, or the params of a notification of status.
func TaskOf(state jsonrpc.Value) (task Task) {
	for key, value := range state.Members() {
		switch key.Text() {
		case "taskId":
			task.ID = value.Text()
		case "status":
			task.Status = value.Text()
		case "statusMessage":
			task.Message = value.Text()
		case "pollInterval", "pollIntervalMs":
			milliseconds, _ := value.Float()
			task.PollInterval = time.Duration(min(milliseconds, 1e9) * float64(time.Millisecond))
		}
	}
	return task
}

// CreatedTask returns the task that answers a tools/call. If none does, it has no id.
func CreatedTask(answer *jsonrpc.Message) Task {
	switch {
	case answer.Field("resultType").Is("task"):
		return TaskOf(answer.Result)
	case answer.Field("content") == nil:
		return TaskOf(answer.Field("task"))
	}
	return Task{}
}

// IsOver reports whether the status is final.
func (t Task) IsOver() bool {
	return t.Status == "completed" || t.Status == "failed" || t.Status == "cancelled"
}
