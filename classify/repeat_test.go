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

func TestTimedOut(t *testing.T) {
	for reason, want := range map[string]bool{
		"SdkError: Request timed out": true, "McpError: MCP error -32001: Request timed out": true, "Request Timeout": true, "context deadline exceeded": true,
		"": false, "AbortError: user-cancel": false, "AbortError: The operation was aborted.": false, "MCP request cancelled by caller": false,
	} {
		if TimedOut(reason) != want {
			t.Errorf("%q: want %t", reason, want)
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
