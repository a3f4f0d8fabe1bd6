package export

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
)

// Every call is an API Activity (class 6003) of OCSF 1.3.0, with the host profile.
const (
	ocsfVersion  = "1.3.0"
	ocsfCategory = 6
	ocsfClass    = 6003
)

type activity struct {
	ActivityID   int    `json:"activity_id"`
	ActivityName string `json:"activity_name"`
	CategoryUID  int    `json:"category_uid"`
	ClassUID     int    `json:"class_uid"`
	TypeUID      int    `json:"type_uid"`
	Time         int64  `json:"time"`
	Duration     uint32 `json:"duration"`
	SeverityID   int    `json:"severity_id"`
	StatusID     int    `json:"status_id"`
	StatusCode   string `json:"status_code"`
	StatusDetail string `json:"status_detail,omitzero"`
	Message      string `json:"message"`
	Metadata     struct {
		Version        string   `json:"version"`
		UID            string   `json:"uid,omitzero"`
		CorrelationUID string   `json:"correlation_uid,omitzero"`
		Profiles       []string `json:"profiles"`
		Labels         []string `json:"labels,omitempty"`
		Product        struct {
			Name   string `json:"name"`
			Vendor string `json:"vendor_name"`
		} `json:"product"`
	} `json:"metadata"`
	Actor struct {
		AppName string `json:"app_name"`
		User    entity `json:"user"`
		Session entity `json:"session,omitzero"`
	} `json:"actor"`
	API struct {
		Operation string `json:"operation"`
		Service   entity `json:"service,omitzero"`
	} `json:"api"`
	Source    endpoint  `json:"src_endpoint"`
	Device    device    `json:"device"`
	Resources []entity  `json:"resources,omitempty"`
	Unmapped  call.Call `json:"unmapped"`
}

type entity struct {
	Name string `json:"name,omitzero"`
	UID  string `json:"uid,omitzero"`
	Type string `json:"type,omitzero"`
}

type endpoint struct {
	Hostname string `json:"hostname"`
}

type device struct {
	endpoint
	TypeID int `json:"type_id"` // unknown
}

func activityOf(c call.Call) (a activity) {
	switch c.Tool {
	case "Write":
		a.ActivityID, a.ActivityName = 1, "Create"
	case "Read", "Grep", "Glob", "WebFetch", "WebSearch":
		a.ActivityID, a.ActivityName = 2, "Read"
	case "Edit", "MultiEdit", "NotebookEdit":
		a.ActivityID, a.ActivityName = 3, "Update"
	default:
		a.ActivityID, a.ActivityName = 99, c.Tool
	}
	a.CategoryUID, a.ClassUID, a.TypeUID = ocsfCategory, ocsfClass, ocsfClass*100+a.ActivityID
	a.Time, a.Duration, a.SeverityID = c.Time.UnixMilli(), c.DurationMS, 1 // informational; then low, medium, high
	if len(c.Severities) > 0 {
		a.SeverityID = 2 + slices.Index(history.Severities, c.Severities[0])
	}
	switch a.StatusCode, a.StatusDetail = c.Outcome, c.Error; c.Outcome {
	case record.OK:
		a.StatusID = 1
	case record.Unfinished, record.Unknown:
	default:
		a.StatusID = 2
	}
	a.Message = strings.TrimSpace(fmt.Sprintf("%s %s", c.Tool, record.Head(c.Summary(), 1024)))
	m := &a.Metadata
	m.Version, m.UID, m.CorrelationUID, m.Profiles, m.Labels = ocsfVersion, c.ToolUseID, c.Session, []string{"host"}, c.Rules
	m.Product.Name, m.Product.Vendor = "tooltrail", "tooltrail"
	a.Actor.AppName, a.Actor.User, a.Actor.Session = "Claude Code", entity{Name: c.User, UID: strconv.FormatUint(uint64(c.UID), 10)}, entity{UID: c.Session}
	a.API.Operation, a.API.Service = c.Tool, entity{Name: c.MCPServer}
	a.Source.Hostname, a.Device.Hostname = c.Host, c.Host
	for _, path := range slices.Concat(c.FilesRead, c.FilesWritten) {
		a.Resources = append(a.Resources, entity{Name: path, Type: "file"})
	}
	for _, host := range c.Remotes {
		a.Resources = append(a.Resources, entity{Name: host, Type: "host"})
	}
	a.Unmapped = c
	return a
}
