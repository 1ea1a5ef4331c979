package server

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/server/attachment"
	"github.com/anpctl/anpctl/internal/server/group"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/wire"
)

// sweepInterval is how often expired upload slots are looked for.
const sweepInterval = 10 * time.Second

func (s *Server) openObjects() (err error) {
	folder := home.Dir(s.config.Home).Objects()
	s.objects, err = attachment.Open(attachment.Config{
		Limits: s.config.Objects, Folder: folder, Origin: "https://" + s.site.authority,
		Store: s.store, Now: s.config.Now, Timeout: s.config.Timeout,
		IsMember: group.IsMember,
	})
	if err != nil {
		return fmt.Errorf("cannot open the objects in %s: %w", folder, err)
	}
	return nil
}

// sweepObjects runs until the endpoint stops.
func (s *Server) sweepObjects() {
	for ticks := time.Tick(sweepInterval); ; {
		if err := s.objects.Sweep(); err != nil && s.stopping.Err() == nil {
			s.log(Event{Transport: "disk", Outcome: Failed, Detail: "could not remove expired slots: " + err.Error()})
		}
		select {
		case <-ticks:
		case <-s.stopping.Done():
			return
		}
	}
}

// object serves the upload or the download of an attachment's bytes.
func (x *exchange) object() {
	transfer, outcome, status := x.objects.Download, Answered, http.StatusOK
	if x.r.Method == http.MethodPut {
		transfer, outcome, status = x.objects.Upload, Accepted, http.StatusNoContent
	} else if x.r.Method != http.MethodGet {
		x.w.Header().Set("Allow", "GET, PUT")
		x.decline(http.StatusMethodNotAllowed, "PUT an upload here, or GET an object")
		return
	}
	size, err := transfer(x.w, x.r)
	refusal, refused := errors.AsType[*profile.Refusal](err)
	switch {
	case refused:
		if status = attachment.Status(refusal); status == http.StatusUnauthorized {
			x.w.Header().Set("WWW-Authenticate", "Bearer")
		}
		x.reply(status, refuseUnread(nil, refusal))
	case errors.Is(err, attachment.ErrInterrupted):
		x.event.Outcome, x.event.Detail = Failed, err.Error()
		x.log(x.event)
		panic(http.ErrAbortHandler)
	case err != nil:
		x.reply(http.StatusServiceUnavailable, fail(new(inspect.Report), err))
	default:
		x.event.Status = status
		x.logReply(x.event, &reply{outcome: outcome, private: wire.Size(size)}, x.start)
		if x.r.Method == http.MethodPut {
			x.write(status, "", nil)
		}
	}
}
