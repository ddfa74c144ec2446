package classify

import (
	"testing"
	"time"
)

func TestNoRepeatOfAWriteRunsAnewOrGetsAnOutdatedResult(t *testing.T) {
	for bits := range 16 {
		for _, kind := range []Kind{Write, Read, Keyed} {
			e := Earlier{Kind: kind, Running: bits&1 != 0, Overtaken: bits&2 != 0, Promised: bits&4 != 0}
			if bits&8 != 0 && !e.Running {
				e.Age = time.Minute
			}
			got, current := RepeatOf(e), !e.Overtaken && e.Age == 0
			switch {
			case got == RunAnew && kind == Write, got == Hold && kind != Write:
				t.Errorf("%+v is served as another kind", e)
			case got == Collect && (e.Running || !current), got == Join && !e.Running:
				t.Errorf("%+v gets a result that it should not", e)
			case current && got != Join && got != Collect:
				t.Errorf("%+v loses its result", e)
			}
		}
	}
}

func TestCancellationOf(t *testing.T) {
	for want, reasons := range map[Cancellation][]string{
		TimeOut: {
			"SdkError: Request timed out", "McpError: MCP error -32001: Request timed out", "Request Timeout", "context deadline exceeded",
			"TimeoutError: The operation was aborted due to timeout",
		},
		BareAbort: {"AbortError: The operation was aborted.", "AbortError: This operation was aborted", "AbortError: signal is aborted without reason"},
		Wish:      {"", "AbortError: user-cancel", "MCP request cancelled by caller"},
	} {
		for _, reason := range reasons {
			if got := CancellationOf(reason); got != want {
				t.Errorf("%q is %d, want %d", reason, got, want)
			}
		}
	}
}

func TestWhatIsHeldAfterALostSession(t *testing.T) {
	plain, context := []string{"list_notes"}, []string{"list_notes", "useProject"}
	for _, c := range []struct {
		state  SessionState
		tool   string
		hints  Hints
		called []string
		want   bool
	}{
		{tool: "delete_all", called: plain, want: true},
		{tool: "dropTable", called: plain, want: true},
		{tool: "runSQLQuery", called: plain, want: true},
		{tool: "fs.rm2", called: plain, want: true},
		{tool: "create_note", called: plain},
		{tool: "dropdown_options", called: plain},
		{tool: "rmdir", called: plain, want: true},
		{tool: "create_note", called: []string{"change_directory"}, want: true},
		{tool: "create_note", called: context, want: true},
		{tool: "create_note", called: []string{"execute_python"}, want: true},
		{tool: "create_note", hints: Hints{Destructive: true}, called: plain, want: true},
		{tool: "delete_all", hints: Hints{Additive: true}, called: context},
		{tool: "run_query", hints: Hints{ReadOnly: true}, called: context},
		{state: StateKept, tool: "beta", called: plain, want: true},
		{state: StateKept, tool: "beta", hints: Hints{Additive: true}, called: plain},
		{state: StateNone, tool: "purge", hints: Hints{Destructive: true}, called: context},
	} {
		if got := (Policy{SessionState: c.state}).Holds(Request{Method: "tools/call", Tool: c.tool}, c.hints, c.called); got != c.want {
			t.Errorf("%+v: held is %t", c, got)
		}
	}
}
