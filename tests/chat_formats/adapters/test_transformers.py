"""The transformers adapter: its processor on made-up logits, and all of it with the real model."""

import json
import threading

import pytest

import chat_formats
import peg
from chat_formats.adapters.transformers import DeltaStreamer, GrammarProcessor, generate
from tests.support import outside, real_model, turns

torch = outside.module("torch")
transformers = outside.module("transformers")

A, B, C, END = range(4)
LETTERS = peg.Vocabulary([b"a", b"b", b"c", b"<end>"], special=[END], eos=END)
TWO_WORDS = peg.Grammar.from_gbnf('root ::= "ab" | "bca"')
HERMES = chat_formats.get("hermes")


def allowed(processor, rows, width=4):
    scores = processor(torch.tensor(rows), torch.zeros(len(rows), width))
    return [row.isfinite().nonzero().flatten().tolist() for row in scores]


def test_rows_that_have_ended_may_be_padded_with_anything():
    processor = GrammarProcessor(TWO_WORDS, LETTERS)
    rows = [[END, C, A, B, END, A], [C, C, B, C, A, END]]
    steps = [allowed(processor, [row[:length] for row in rows]) for length in range(2, 7)]
    assert steps == [[[A, B], [A, B]], [[B], [C]], [[END], [A]], [[END], [END]], [[END], [END]]]


def test_logits_past_the_vocabulary_are_refused_and_fewer_logits_are_enough():
    assert allowed(GrammarProcessor(TWO_WORDS, LETTERS), [[C]], width=64) == [[A, B]]
    assert allowed(GrammarProcessor(TWO_WORDS, LETTERS), [[C]], width=3) == [[A, B]]


def test_beams_are_reordered_and_drafts_taken_back():
    processor = GrammarProcessor(TWO_WORDS, LETTERS)
    allowed(processor, [[C], [C]])
    allowed(processor, [[C, A], [C, B]])
    assert allowed(processor, [[C, B, C], [C, A, B]]) == [[A], [END]]
    assert allowed(processor, [[C, A], [C, C]]) == [[B], [END]]
    assert allowed(processor, [[C, B], [C, A]]) == [[C], [B]]


def test_another_generate_starts_afresh():
    processor = GrammarProcessor(TWO_WORDS, LETTERS)
    for prompts in ([[C]], [[B]], [[B, A, B, END, C]], [[C], [A]]):
        assert allowed(processor, prompts) == [[A, B]] * len(prompts)
        assert allowed(processor, [[*prompt, A] for prompt in prompts]) == [[B]] * len(prompts)


def test_each_prompt_may_have_its_own_grammar():
    processor = GrammarProcessor([TWO_WORDS, peg.Grammar.from_gbnf('root ::= "c"')], LETTERS)
    assert allowed(processor, [[A]] * 4) == [[A, B], [A, B], [C], [C]]
    with pytest.raises(peg.Error, match="2 grammars cannot be shared among 3"):
        allowed(processor, [[A]] * 3)


def test_the_grammar_wins_over_a_processor_that_leaves_it_nothing():
    scores = torch.tensor([[-torch.inf, -torch.inf, 1, 1], [2, -torch.inf, 1, 1]])
    scores = GrammarProcessor(TWO_WORDS, LETTERS)(torch.tensor([[C], [C]]), scores)
    assert scores.isfinite().tolist() == [[True, True, False, False], [True, False, False, False]]


def test_a_vocabulary_needs_an_end_and_a_streamer_one_sequence():
    with pytest.raises(peg.Error, match="no end token"):
        GrammarProcessor(TWO_WORDS, peg.Vocabulary([b"a"]))
    with pytest.raises(peg.Error, match="the batch has 2"):
        DeltaStreamer(HERMES.parser(), LETTERS).put(torch.zeros(2, 3))


class Stack:
    def __init__(self):
        torch.set_num_threads(1)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(real_model.folder(), padding_side="left")
        self.model = transformers.AutoModelForCausalLM.from_pretrained(real_model.folder(), dtype="float32")
        self.vocabulary = peg.Vocabulary.from_tokenizer(self.tokenizer)

    def inputs(self, prompts):
        return self.tokenizer(prompts, return_tensors="pt", padding=True)

    def start(self, prompt, parser, **options):
        options = {"max_new_tokens": 100, **self.inputs(prompt), **options}
        return generate(self.model, parser, self.vocabulary, **options)

    def ask(self, prompt, parser, **options):
        reply = self.start(prompt, parser, **options)
        content = "".join(delta.content for delta in reply)
        assert content == reply.message.content
        return reply.message


@pytest.fixture(scope="module")
def stack():
    return Stack()


@pytest.mark.slow
def test_a_whole_turn(stack):
    def chat(messages, tool_choice):
        chat_format = chat_formats.from_template(turns.TEMPLATE)
        return stack.ask(*chat_format.prepare(messages, turns.TOOLS, tool_choice=tool_choice)).to_openai()

    turns.assert_completes_a_turn(chat)


@pytest.mark.slow
def test_free_text_and_then_a_json_answer(stack):
    parser = turns.ONE_SENTENCE.parser(response_format=turns.CAPITAL_FORMAT)
    message = stack.ask(turns.CAPITAL_PROMPT, parser)
    assert message.status == "complete"
    turns.assert_thinks_and_then_answers(message.to_openai())


@pytest.mark.parametrize(
    ("prompts", "options"),
    [
        (["Hi", "The capital of France is"], {"do_sample": True, "num_return_sequences": 2}),
        (["Hi", "The capital of France is"], {"num_beams": 2, "num_return_sequences": 2}),
        (["yes, it is not so; yes, it is not so; "], {"prompt_lookup_num_tokens": 4}),
    ],
)
@pytest.mark.slow
def test_every_way_of_decoding_keeps_to_the_grammar(stack, prompts, options):
    grammar = peg.Grammar.from_gbnf('root ::= ("yes, it is" | "no") " " [0-9]{2}')
    inputs, processor = stack.inputs(prompts), GrammarProcessor(grammar, stack.vocabulary)
    torch.manual_seed(0)
    ids = stack.model.generate(**inputs, logits_processor=[processor], max_new_tokens=20, **options)
    for text in stack.tokenizer.batch_decode(ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True):
        assert grammar.accepts(text), text


@pytest.mark.slow
def test_a_streamer_alone_reports_a_length_stop(stack):
    streamer = DeltaStreamer(HERMES.parser(), stack.vocabulary)
    ids = stack.model.generate(**stack.inputs("Once upon a"), streamer=streamer, max_new_tokens=4)
    assert "".join(delta.content for delta in streamer) == stack.tokenizer.decode(ids[0, -4:])
    assert streamer.message.status == "truncated"
    assert list(streamer) == []


@pytest.mark.slow
def test_a_stop_string_of_the_format_ends_generation(stack):
    parser = chat_formats.ChatFormat("counting", lambda p, request: p.content(p.rest()), stop=", 7").parser()
    message = stack.ask("1, 2, 3, 4,", parser)
    assert (message.content, message.status) == (" 5, 6", "complete")


@pytest.mark.slow
def test_an_error_of_generate_reaches_the_caller(stack):
    with pytest.raises(ValueError, match="no_such_option"):
        stack.ask("Hi", HERMES.parser(), no_such_option=1)


@pytest.mark.slow
def test_leaving_the_loop_ends_generation(stack):
    others = set(threading.enumerate())
    reply = stack.start("1, 2, 3, 4,", HERMES.parser(), max_new_tokens=500, min_new_tokens=500)
    for _ in reply:
        break
    for thread in set(threading.enumerate()) - others:
        thread.join()
    assert 0 < len(reply.message.content) < 100


@pytest.mark.slow
def test_the_example():
    real_model.folder()
    turns.assert_calls_for_weather(json.loads(turns.run_example("with_transformers.py")[-1]))
