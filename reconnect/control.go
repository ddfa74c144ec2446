package reconnect

import (
	"cmp"
	"context"
	"net/http"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

func (l *Link) judge(ctx context.Context, c *Call, s *session, x *transport.Exchange) classify.Verdict {
	var control classify.Attempt
	suspect := classify.NeedsControl(x.Attempt)
	switch {
	case suspect && c.isControl:
		return classify.Verdict{Fate: classify.Answered}
	case c.revision > era.Modern && x.Answered && x.Code == classify.CodeUnsupportedVersion:
		return classify.Verdict{Fate: classify.Answered} // choosing among modern revisions is the host's job
	case suspect && c.httpMethod != http.MethodDelete:
		control = l.control(ctx, c, s, x.Status)
	}
	return classify.Judge(x.Attempt, control)
}

// control sends a harmless request on the session. It is a list because a session that is not
// initialized still answers ping. Status is that of the answer that raised the suspicion.
func (l *Link) control(ctx context.Context, c *Call, s *session, status int) classify.Attempt {
	ctx, cancel := context.WithDeadline(ctx, c.patience.stepDeadline())
	defer cancel()
	if s.channel != nil {
		defer context.AfterFunc(s.ctx, cancel)()
	}
	end := l.send(ctx, &Call{message: s.harmless(jsonrpc.ListTools), pinned: s, isControl: true, unattended: c.unattended})
	switch {
	case end.Exchange != nil && end.Status >= http.StatusBadRequest:
		s.rejection.Store(&end.Attempt)
	case s.channel != nil && s.isGone(): // such a session ends with its stream, and can be asked no more
		return *cmp.Or(s.rejection.Load(), &classify.Attempt{Sent: true, Status: status, Text: errSessionGone.Error()})
	case end.Exchange == nil:
		return classify.Attempt{}
	}
	return end.Attempt
}
