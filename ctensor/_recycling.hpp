// Reusing the memory of dead tensors and nodes, as Python does for its own tuples and lists.
//
// A training step makes and frees the same objects again and again. Fresh ones would fault their pages in,
// and would count towards the collector's next pass, which walks the whole graph. Both make a long graph
// cost more for each op than a short one. Objects in a garbage cycle never come back here, so their
// replacements are fresh ones, and the collector still runs when it is needed.
#pragma once

#include <Python.h>

#include <cstring>

#include "_sanitizer.hpp"

namespace ctensor {

// Each module that includes this recycles one type, with the GIL held.
namespace {

constexpr Py_ssize_t MOST_SPARE_BYTES = SANITIZED ? 0 : 256 << 20;

struct Spare {
    PyObject header;
    Spare* next;
};

PyTypeObject* recycled_type = nullptr;
Spare* first_spare = nullptr;
Py_ssize_t spare_bytes = 0;

PyObject* allocate_object(PyTypeObject* type, Py_ssize_t items) {
    if (type != recycled_type || !first_spare) return PyType_GenericAlloc(type, items);
    PyObject* object = &first_spare->header;
    first_spare = first_spare->next;
    spare_bytes -= type->tp_basicsize;
    std::memset(object, 0, type->tp_basicsize);
    PyObject_GC_Track(PyObject_Init(object, type));
    return object;
}

void free_object(void* object) {
    Spare* spare = static_cast<Spare*>(object);
    if (Py_TYPE(&spare->header) != recycled_type || spare_bytes >= MOST_SPARE_BYTES)
        return PyObject_GC_Del(object);
    spare->next = first_spare;
    first_spare = spare;
    spare_bytes += recycled_type->tp_basicsize;
}

// Python lets an object change its class only to one that frees in the same way.
inline void free_like_recycled(PyObject* type) { reinterpret_cast<PyTypeObject*>(type)->tp_free = free_object; }

inline void recycle_instances(PyObject* type) {
    recycled_type = reinterpret_cast<PyTypeObject*>(type);
    recycled_type->tp_alloc = allocate_object;
    free_like_recycled(type);
}

}  // namespace
}  // namespace ctensor
