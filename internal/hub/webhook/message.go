package webhook

import (
	"net/url"
	"strings"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/render/term"
)

// message is one body for all receivers; each reads the keys that it knows.
type message struct {
	Event string `json:"event"`
	Bug   string `json:"bug"`
	URL   string `json:"url"`

	// Slack's keys.
	Text        string `json:"text"`
	UnfurlLinks bool   `json:"unfurl_links"`

	// Discord's keys. It takes 2,000 characters.
	Content         string          `json:"content"`
	AllowedMentions allowedMentions `json:"allowed_mentions"`
	Flags           int             `json:"flags"`
}

type allowedMentions struct {
	Parse []string `json:"parse"`
}

// suppressEmbeds spares the channel a preview of the sign-in page.
const suppressEmbeds = 1 << 2

func newMessage(event store.Event, hub *url.URL) message {
	text := "New desync bug"
	if event.Kind == store.EventReopened {
		text = "Reopened desync bug"
	}
	if event.Game != "" {
		text += " in " + literal(event.Game)
	}
	if event.Build != "" {
		text += ", build " + literal(event.Build)
	}
	link := hub.JoinPath("bugs", event.Bug).String()
	text += ": " + literal(event.Title) + "\n" + link
	return message{
		Event: event.Kind, Bug: event.Bug, URL: link, Text: text,
		Content: text, AllowedMentions: allowedMentions{Parse: []string{}}, Flags: suppressEmbeds,
	}
}

var hostName = lazy.Regexp(`[\pL\pN_-]+(\.[\pL\pN_-]+)*\.\pL{2,}`)

// literal makes a bundle's text inline code, in which neither service formats anything. They share no
// escape, and Slack finds links and mentions even there, so what could begin one becomes a look-alike.
func literal(text string) string {
	const most = 300 // bytes
	lookAlikes := strings.NewReplacer("`", "ˋ", `\`, "∖", "@", "＠", "<", "‹", ">", "›", "&", "＆", "://", "꞉//")
	text = lookAlikes.Replace(term.Clip(term.Safe(text), most))
	text = hostName.Get().ReplaceAllStringFunc(text, func(name string) string { return strings.ReplaceAll(name, ".", "․") })
	if strings.TrimSpace(text) == "" { // Two backticks would open code, not enclose it.
		text = "?"
	}
	return "`" + text + "`"
}
