from support import ExperimentTest

import smial

FAILING = """
    def answer(task):
        match task.id:
            case 0: return 1 / 0
            case 1: raise NotImplementedError("no such thing")
            case 2: raise MemoryError
            case 3: return None
            case 4: return object()
        return task.text

    async def answer_later(task):
        return answer(task)
"""


class SystemTest(ExperimentTest):
    def test_a_plain_function_answers_many_tasks(self):
        system = "smial.system(lambda task: task.body).serve()"
        self.assert_kpis(self.load(system, 50_000), tasks_correct=50_000)

    def test_an_exception_fails_its_task_with_a_traceback(self):
        for serve in ["system(answer)", "system(answer_later)", "system(at_once=3)(answer)"]:
            with self.subTest(serve):
                experiment = self.load(f"{FAILING}\n    smial.{serve}.serve()", 8)
                self.assert_kpis(experiment, tasks_failed=5, tasks_correct=3)
                failed = self.records(experiment)[:5]
                reasons = ["error", "unsupported", "out_of_memory", "error", "error"]
                self.assertEqual([record["reason"] for record in failed], reasons)
                self.assertRegex(failed[0]["detail"], "(?s)^ZeroDivisionError.*system.py.*1 / 0")
                self.assertIn("is a `return` missing?", failed[3]["detail"])

    def test_coroutines_answer_out_of_order_and_fill_concurrency_exactly(self):
        system = """
            held, most, last = 0, 0, asyncio.Event()

            @smial.system
            async def answer(task):
                global held, most
                held += 1
                most = max(most, held)
                if task.id == 99:
                    last.set()
                await (last.wait() if task.id < 15 else asyncio.sleep(0.001))
                held -= 1
                return task.body if task.id >= 15 or most == 16 else b""

            answer.serve()
        """
        self.assert_kpis(self.load(system, 100, "concurrency = 16"), tasks_correct=100)

    def test_threads_work_side_by_side(self):
        system = """
            together = threading.Barrier(4)

            @smial.system(at_once=4)
            def answer(task):
                together.wait()
                return task.body

            answer.serve()
        """
        self.assert_kpis(self.load(system, 40), tasks_correct=40)

    def test_slow_batches_fill_up_to_their_size(self):
        for kind in ["def", "async def"]:
            system = f"""
                @smial.system(batch=8)
                {kind} answer(tasks):
                    time.sleep(0.05)
                    return [ValueError() if task.id == 3 else str(len(tasks)) for task in tasks]

                answer.serve()
            """
            with self.subTest(kind):
                experiment = self.load(system, 60)
                self.assert_kpis(experiment, tasks_answered=59, tasks_failed=1)
                sizes = [int(record["response"] or 0) for record in self.records(experiment)]
                self.assertEqual(max(sizes), 8)

    def test_a_batch_with_the_wrong_number_of_answers_fails_whole(self):
        for answers in ["[''] * (len(tasks) + 1)", "'x' * len(tasks)"]:
            system = f"smial.system(batch=4)(lambda tasks: {answers}).serve()"
            self.assert_kpis(self.load(system, 10), tasks_failed=10)

    def test_a_batch_whose_answers_are_a_dict_or_a_set_fails_whole(self):
        for answers in ["{it.id: it.text for it in tasks}", "{it.id for it in tasks}"]:
            system = f"smial.system(batch=4)(lambda tasks: {answers}).serve()"
            self.assert_kpis(self.load(system, 10), tasks_failed=10)

    def test_exiting_in_a_handler_ends_the_experiment(self):
        cause = self.load("smial.system(lambda task: sys.exit(5)).serve()", 3)["cause"]
        self.assertEqual(cause["party"], "system")

    def test_exiting_in_a_coroutine_ends_the_experiment(self):
        system = """
            @smial.system
            async def answer(task):
                return task.body if task.id != 100 else sys.exit(5)

            answer.serve()
        """
        self.assertIn("code 5", self.load(system, 10_000)["cause"]["message"])

    def test_a_handler_can_be_called_without_an_experiment(self):
        double = smial.system(lambda task: task.json()["n"] * 2)
        self.assertEqual(double(smial.Request({"n": 4})), 8)
        with self.assertRaisesRegex(smial.Error, "start this program with `smial run`"):
            double.serve()
