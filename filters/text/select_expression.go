package text

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/watershed-hpc/watershed/streams"
)

// expressionEnv is what an expression sees of a record.
type expressionEnv struct {
	Fields []string `expr:"f"`
	Line   string   `expr:"line"`
	Raw    string   `expr:"raw line"` // a name that only the rewriter can write
}

// A shortcut is a form of expression that needs no VM.
type shortcut int

const (
	noShortcut shortcut = iota
	oneField
	wholeLine
)

type expression struct {
	source   string
	program  *vm.Program
	shortcut shortcut
	simple   simpleCondition // nil unless the expression is one
	direct   directText      // likewise
	indexes  []int           // the constant ones into f
}

func compileExpression(source string, condition bool) (*expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	var r rewriter
	program, err := expr.Compile(source, slices.Concat(expressionFunctions, []expr.Option{expr.Env(&expressionEnv{}), expr.Patch(&r)})...)
	if r.err != nil {
		err = r.err
	}
	if err != nil {
		return nil, explainCompile(source, err)
	}
	if t := program.Node().Type(); condition && t != nil && t.Kind() != reflect.Bool && t.Kind() != reflect.Interface {
		return nil, fmt.Errorf("%q is not a condition: it gives a value of type %s, not true or false", source, t)
	}
	e := &expression{source: source, program: program, indexes: r.indexes}
	if tree, err := parser.Parse(source); err == nil {
		e.simple, e.direct = simplify(tree.Node), compileDirect(tree.Node)
		if _, ok := fieldIndex(tree.Node); ok {
			e.shortcut = oneField
		} else if isName(tree.Node, "line") {
			e.shortcut = wholeLine
		}
	}
	return e, nil
}

// explainCompile puts expr's message on one line, with advice for common slips.
func explainCompile(source string, err error) error {
	var at *file.Error
	if !errors.As(err, &at) {
		return fmt.Errorf("%q: %w", source, err)
	}
	advice := ""
	switch m := at.Message; {
	case strings.Contains(m, "mismatched types") && strings.Contains(m, "string"):
		advice = "; fields are text, and num(f[0]) makes a number of one"
	case strings.HasPrefix(m, "unknown name"):
		advice = "; fields are f[0], f[1], …, and text goes in quotes"
	case strings.Contains(m, `Operator("=")`):
		advice = "; write == to compare"
	}
	return fmt.Errorf("%q, at character %d: %s%s", source, at.From+1, at.Message, advice)
}

func isName(node ast.Node, name string) bool {
	id, ok := node.(*ast.IdentifierNode)
	return ok && id.Value == name
}

// fieldIndex recognises f[2] and f[-1].
func fieldIndex(node ast.Node) (index int, ok bool) {
	member, ok := node.(*ast.MemberNode)
	if !ok || !isName(member.Node, "f") {
		return 0, false
	}
	property, sign := withoutSign(member.Property)
	if n, ok := property.(*ast.IntegerNode); ok {
		return sign * n.Value, true
	}
	return 0, false
}

func withoutSign(node ast.Node) (_ ast.Node, sign int) {
	if minus, ok := node.(*ast.UnaryNode); ok && minus.Operator == "-" {
		return minus.Node, -1
	}
	return node, 1
}

func checkField(index, fields int) error {
	switch {
	case index < fields && index >= -fields:
		return nil
	case fields == 1:
		return fmt.Errorf(`there is no f[%d]: the record has no tab, so it is all f[0] (CSV files need format = "csv")`, index)
	}
	return fmt.Errorf("there is no f[%d]: the record has the fields f[0] to f[%d]", index, fields-1)
}

// A rewriter replaces expr's operators on numbers, which wrap round and know
// nothing of empty fields, by calls of ours. It also compiles patterns.
type rewriter struct {
	indexes []int
	err     error
}

func (r *rewriter) Visit(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	switch n := (*node).(type) {
	case *ast.MemberNode:
		if index, ok := fieldIndex(n); ok {
			r.indexes = append(r.indexes, index)
		}
	case *ast.UnaryNode:
		if n.Operator == "-" && kindOf(n.Node) == reflect.Interface {
			call("-", &ast.IntegerNode{}, n.Node)
		}
	case *ast.BinaryNode:
		if comparesNumberWithText(n) {
			r.err = errors.New("it compares a number with text; use num() on both sides, or on neither")
		}
		// Operators on text are left to expr, which refuses f[2] > 9 before the job runs.
		if numberOperators[n.Operator] != nil && kindOf(n.Left) != reflect.String && kindOf(n.Right) != reflect.String {
			call(n.Operator, n.Left, n.Right)
		}
	case *ast.BuiltinNode:
		// The escapes in a line of JSON are its own.
		if n.Name == "fromJSON" && len(n.Arguments) == 1 && isName(n.Arguments[0], "line") {
			ast.Patch(&n.Arguments[0], &ast.IdentifierNode{Value: "raw line"})
		}
	case *ast.CallNode:
		if isName(n.Callee, "extract") && len(n.Arguments) == 2 {
			r.compilePattern(&n.Arguments[1])
		}
	}
}

// comparesNumberWithText finds what expr cannot, since to it the result of num
// may have any type. Such a comparison would just be false.
func comparesNumberWithText(n *ast.BinaryNode) bool {
	return slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, n.Operator) &&
		(isNumeric(n.Left) && kindOf(n.Right) == reflect.String || isNumeric(n.Right) && kindOf(n.Left) == reflect.String)
}

// isNumeric recognises num(…), and rewritten arithmetic on it.
func isNumeric(node ast.Node) bool {
	call, ok := node.(*ast.CallNode)
	if !ok {
		return false
	}
	name := call.Callee.String()
	return name == "num" || numberOperators[name] != nil && slices.ContainsFunc(call.Arguments, isNumeric)
}

func kindOf(node ast.Node) reflect.Kind {
	if t := node.Type(); t != nil {
		return t.Kind()
	}
	return reflect.Interface
}

func (r *rewriter) compilePattern(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.ConstantNode: // the middle of a < b < c is visited twice
	case *ast.StringNode:
		if re, err := regexp.Compile(n.Value); err != nil {
			r.err = err
		} else {
			ast.Patch(node, &ast.ConstantNode{Value: re})
		}
	default:
		r.err = errors.New("the pattern of extract must be text in quotes")
	}
}

func (e *expression) run(machine *vm.VM, env *expressionEnv) (any, error) {
	result, err := machine.Run(e.program, env)
	if err == nil {
		return result, nil
	}
	var at *file.Error
	if errors.As(err, &at) {
		err = errors.New(at.Message)
	}
	if strings.Contains(err.Error(), "index out of range") {
		for _, index := range e.indexes {
			if missing := checkField(index, len(env.Fields)); missing != nil {
				return nil, missing
			}
		}
	}
	return nil, e.explain(err)
}

func (e *expression) explain(err error) error { return fmt.Errorf("%s: %w", e.source, err) }

func (e *expression) holds(machine *vm.VM, env *expressionEnv) (bool, error) {
	result, err := e.run(machine, env)
	holds, ok := result.(bool)
	if err == nil && !ok {
		err = e.explain(fmt.Errorf("the result, %.40q, is neither true nor false", fmt.Sprint(result)))
	}
	return holds, err
}

// appendResult appends a tab and a field, or that for each item of a list.
func (e *expression) appendResult(dst []byte, machine *vm.VM, env *expressionEnv) ([]byte, error) {
	result, err := e.run(machine, env)
	if err != nil {
		return dst, err
	}
	if dst, err = appendItems(dst, result); err != nil {
		return dst, e.explain(err)
	}
	return dst, nil
}

func appendItems(dst []byte, v any) (_ []byte, err error) {
	switch v := v.(type) {
	case string:
		return streams.AppendEscaped(append(dst, '\t'), []byte(v)), nil
	case []byte:
		return streams.AppendEscaped(append(dst, '\t'), v), nil
	}
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice {
		return appendScalar(append(dst, '\t'), v)
	}
	for i := 0; i < list.Len() && err == nil; i++ {
		dst, err = appendItems(dst, list.Index(i).Interface())
	}
	return dst, err
}
