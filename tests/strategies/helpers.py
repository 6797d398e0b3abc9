"""A synchronous executor for strategies."""

MAX_ROUND_COUNT = 20_000


def run_strategy(strategy, task, judge):
    """Answer each question with `judge`. Return the outcome, and the questions of each round."""
    rounds, generator, answers = [], strategy(task), None
    while len(rounds) < MAX_ROUND_COUNT:
        try:
            questions = generator.send(answers)
        except StopIteration as stop:
            return stop.value, rounds
        assert questions
        assert all(len(set(question.items)) == len(question.items) for question in questions)
        rounds.append(questions)
        answers = list(map(judge, questions))
    raise AssertionError(f"{strategy} did not terminate within {MAX_ROUND_COUNT} rounds")
