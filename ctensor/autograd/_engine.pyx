# cython: boundscheck=False, wraparound=False
"""The backward pass.

1. Walk the graph from its roots, and count for each node how many gradients will flow into it.
2. A node is ready when they have all arrived and been summed. Run the ready node that was recorded
   last, and pass what it gives along its edges.

`explain.steps` drives this same loop, one node at a time.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.stdint cimport SIZE_MAX, UINT64_MAX, uint64_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ctensor._history cimport AccumulateGrad
from ctensor._mode cimport ANOMALY, NO_GRAD, OBSERVE, PRUNED_PASS, mode_word
from ctensor._node cimport Node
from ctensor._support cimport Many
from ctensor.autograd._gradients cimport add_gradient, conform, is_exclusive

from ctensor._observing import run_node

# anomaly_mode.py sets these two.
watching = check_results = None


# Cython's own declaration lets `push` end the process when memory runs out.
cdef extern from "<queue>" namespace "std":
    cdef cppclass priority_queue[T]:
        bint empty()
        T& top()
        void pop()
        void push(T&) except +


# One node's part in one pass. Nodes hold none of this, so passes can nest and run side by side.
cdef struct Task:
    int waiting  # for this many gradients
    int first_successor  # in BackwardPass.successors
    int first_sum  # in BackwardPass.sums
    bint runs
    bint captured


cdef enum:
    NO_TASK = -1

cdef uint64_t passes_started = 0

cdef extern from *:
    """
    static thread_local PyObject* outermost_pass = nullptr;
    """
    PyObject* outermost_pass


@cython.final
@cython.binding(False)
cdef class BackwardPass:
    """Starts from `root`, a node whose `apply` gives the gradients that the user supplied.

    With `targets`, a list of edges, it runs only what leads to them. Their gradients are left in
    `captured`, and added to the leaves' `.grad` only if `accumulate`.

    A `watcher` is shown what each node receives and gives. It must keep copies: a reference would
    stop the engine from reusing that memory.
    """

    cdef vector[Task] tasks
    cdef vector[int] successors  # for each edge of each node, the task that it leads to
    cdef priority_queue[pair[uint64_t, int]] ready
    cdef list nodes  # one for each task
    cdef list sums  # for each output of each node, the gradients that have arrived
    cdef list results  # of the node being run, one for each edge
    cdef bint retain_graph, create_graph, pruned
    cdef list callbacks  # None unless a hook has asked for them
    cdef readonly dict captured
    cdef public object watcher

    def __cinit__(self, root: Node, bint retain_graph, bint create_graph, targets=None, bint accumulate=True):
        self.retain_graph, self.create_graph, self.pruned = retain_graph, create_graph, targets is not None
        self.nodes, self.sums, self.results, self.captured = [], [], [None], {}
        cdef uint64_t mark = self.count_dependencies(root)
        if self.pruned:
            self.prune(targets, mark, accumulate)
        self.ready.push(pair[uint64_t, int](0, 0))

    def reaches(self, node) -> bool:
        """Whether a path leads to `node`, which is one of the targets."""
        return node in self.captured

    def ready_nodes(self) -> list:
        """The queue, next first."""
        cdef priority_queue[pair[uint64_t, int]] queue = self.ready
        cdef list nodes = []
        while not queue.empty():
            nodes.append(self.nodes[queue.top().second])
            queue.pop()
        return nodes

    def run(self, size_t limit=SIZE_MAX) -> None:
        """Run to the end, or pause after `limit` nodes."""
        global outermost_pass
        cdef PyObject* enclosing = outermost_pass
        outermost_pass = <PyObject*>self if enclosing == NULL else enclosing
        cdef unsigned* mode = mode_word()
        cdef unsigned outside = mode[0]
        mode[0] &= ~(NO_GRAD | PRUNED_PASS)
        mode[0] |= (0 if self.create_graph else NO_GRAD) | (PRUNED_PASS if self.pruned else 0)
        try:
            while limit and not self.ready.empty():
                PyErr_CheckSignals()
                if mode[0] & OBSERVE:
                    self.run_observed()
                else:
                    self.run_next()
                limit -= 1
            while self.callbacks and self.ready.empty():
                self.callbacks.pop(0)()
        finally:
            mode[0], outermost_pass = outside, enclosing

    cdef uint64_t count_dependencies(self, Node root) except 0:
        """No Python code runs in here, so no other pass can disturb the marks left on the nodes."""
        global passes_started
        passes_started += 1
        cdef Node node, successor
        cdef int task = 0
        self.add_task(root)
        while task < len(self.nodes):
            node = <Node>self.nodes[task]
            self.tasks[task].first_successor = self.successors.size()
            for edge in range(node.edges.size()):
                if node.edges[edge].node == NULL:
                    self.successors.push_back(NO_TASK)
                    continue
                successor = <Node>node.edges[edge].node
                if successor.seen_by != passes_started:
                    self.add_task(successor)
                self.tasks[successor.task].waiting += 1
                self.successors.push_back(successor.task)
            task += 1
        return passes_started

    cdef inline int add_task(self, Node node) except -1:
        node.seen_by, node.task = passes_started, self.tasks.size()
        self.tasks.push_back(Task(0, 0, len(self.sums), True, False))
        self.nodes.append(node)
        for _ in range(max(node.outputs.size(), 1)):
            self.sums.append(None)
        while len(self.results) < node.edges.size():
            self.results.append(None)
        return 0

    cdef int prune(self, list targets, uint64_t mark, bint accumulate) except -1:
        """Cut every edge that does not lead to a target."""
        cdef Node node
        cdef vector[int] order
        cdef int task, link, successor
        self.list_by_dependency(order)
        for node, _ in targets:
            if node is not None and node.seen_by == mark:
                self.tasks[node.task].captured = True
                self.captured[node] = None
        for position in range(<int>order.size() - 1, -1, -1):
            task = order[position]
            node = <Node>self.nodes[task]
            self.tasks[task].runs = accumulate and self.tasks[task].captured and type(node) is AccumulateGrad
            for link in range(self.tasks[task].first_successor, self.tasks[task].first_successor + node.edges.size()):
                successor = self.successors[link]
                if successor != NO_TASK and (self.tasks[successor].runs or self.tasks[successor].captured):
                    self.tasks[task].runs = True
                else:
                    self.successors[link] = NO_TASK
            self.tasks[task].captured &= not accumulate or type(node) is not AccumulateGrad
            if not (self.tasks[task].runs or self.tasks[task].captured or task == 0):
                self.nodes[task] = None
        return 0

    cdef int list_by_dependency(self, vector[int]& order) except -1:
        """Each task comes before all that it leads to. Returning a vector would copy it, unchecked."""
        cdef vector[int] arrived
        cdef size_t done = 0
        cdef int successor
        arrived.resize(self.tasks.size())
        order.push_back(0)
        while done < order.size():
            for edge in range((<Node>self.nodes[order[done]]).edges.size()):
                successor = self.successors[self.tasks[order[done]].first_successor + edge]
                if successor != NO_TASK:
                    arrived[successor] += 1
                    if arrived[successor] == self.tasks[successor].waiting:
                        order.push_back(successor)
            done += 1
        return 0

    cdef int run_observed(self) except -1:
        run_node(self.nodes[self.ready.top().second], lambda: self.run_next())
        return 0

    cdef int run_next(self) except -1:
        cdef int index = self.ready.top().second
        cdef Task task = self.tasks[index]
        cdef Node node = <Node>self.nodes[index]
        cdef Many[char] wanted
        self.ready.pop()
        self.nodes[index] = None
        cdef bint owned = node._hooks is None and not task.captured and is_exclusive(self.sums, task.first_sum)
        grad = self.take_sums(task.first_sum, node.outputs.size())
        if node._hooks is not None:
            grad = node._hooks.on_gradients(grad)
        if task.captured:
            self.captured[node] = list(grad) if type(grad) is list else [grad]
        if task.runs and node._hooks is not None:
            grad = node._hooks.before(grad)
        if self.watcher is not None:
            self.watcher.receives(node, grad)
        if not task.runs:
            return 0

        for edge in range(node.edges.size()):
            wanted.append(self.successors[task.first_successor + edge] != NO_TASK)
        if mode_word()[0] & ANOMALY:
            self.run_checked(node, grad, wanted.data())
        else:
            node.backward(grad, owned, wanted.data(), self.results)
        if node._hooks is not None:
            self.results[:node.edges.size()] = node._hooks.after(node, self.finished_results(node, wanted.data()), grad)
        if self.watcher is not None:
            self.show_results(node, wanted.data())
        grad = None
        if not self.retain_graph:
            node.release_saved()

        for edge in range(node.edges.size()):
            if wanted[edge]:
                self.send(node, edge, self.successors[task.first_successor + edge])
            self.results[edge] = None
        return 0

    cdef inline object take_sums(self, int first, int count):
        grad = self.sums[first:first + count] if count > 1 else self.sums[first]
        for place in range(first, first + count):
            self.sums[place] = None
        return grad

    cdef list finished_results(self, Node node, const char* wanted):
        for edge in range(node.edges.size()):
            self.results[edge] = conform(self.results[edge], node, edge) if wanted[edge] else None
        return self.results[:node.edges.size()]

    cdef int show_results(self, Node node, const char* wanted) except -1:
        """Unlike `finished_results`, this leaves a Deposit or Factors for `send` to add in its own way."""
        for edge in range(node.edges.size()):
            if wanted[edge]:
                self.watcher.gives(edge, conform(self.results[edge], node, edge))
        return 0

    cdef int run_checked(self, Node node, grad, const char* wanted) except -1:
        with watching(node):
            node.backward(grad, False, wanted, self.results)
            results = self.finished_results(node, wanted)
        check_results(node, grad, results)
        return 0

    cdef inline int send(self, Node node, int edge, int successor) except -1:
        cdef Task* task = &self.tasks[successor]
        cdef Node receiver = <Node>node.edges[edge].node
        add_gradient(self.sums, task.first_sum + node.edges[edge].output, self.results, node, edge, task.waiting == 1)
        task.waiting -= 1
        if task.waiting == 0:
            # A leaf goes first: its gradient is final, and nothing is gained by holding it.
            self.ready.push(
                pair[uint64_t, int](UINT64_MAX if type(receiver) is AccumulateGrad else receiver.sequence, successor)
            )
        return 0


def final_callbacks() -> list:
    """The functions to call when this thread's outermost pass has succeeded. A hook may add to them."""
    if outermost_pass == NULL:
        raise RuntimeError("no backward pass is running")
    cdef BackwardPass running = <BackwardPass>outermost_pass
    if running.callbacks is None:
        running.callbacks = []
    return running.callbacks


@cython.final
@cython.binding(False)
cdef class GraphRoot(Node):
    """Stands after the outputs, and hands each the gradient that the pass starts from."""

    cdef list gradients

    def __init__(self, edges, gradients: list) -> None:
        Node.__init__(self, edges)
        self.gradients = gradients

    def apply(self, grads) -> list:
        return self.gradients
