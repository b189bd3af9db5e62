package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads a stream of JSON values into the same tree that YAML gives.
// It reports false for any other text.
func parseJSON(text string) ([]node, bool) {
	body := strings.TrimPrefix(text, "---")
	if start := strings.TrimSpace(body); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return nil, false
	}
	p := jsonParser{decoder: json.NewDecoder(strings.NewReader(body)), text: body, line: 1}
	p.decoder.UseNumber()
	var documents []node
	for p.decoder.More() {
		root, err := p.value(0)
		if err != nil {
			return nil, false
		}
		documents = append(documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []node{root}})
	}
	_, err := p.decoder.Token()
	return documents, errors.Is(err, io.EOF)
}

type jsonParser struct {
	decoder *json.Decoder
	text    string
	// line is the number of the line that holds the byte at the offset counted.
	line, counted int
}

func (p *jsonParser) value(depth int) (node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	if depth > maxDepth {
		return nil, ErrLimit
	}
	offset := int(p.decoder.InputOffset())
	p.line += strings.Count(p.text[p.counted:offset], "\n")
	p.counted = offset

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for p.decoder.More() {
			child, err := p.value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = p.decoder.Token()
	case string:
		*n = *ValueNode(token)
		n.Line = p.line
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, err
}
