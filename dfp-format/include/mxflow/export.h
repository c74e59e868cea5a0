/* Marks what the shared libraries export. */
#pragma once

#ifdef __GNUC__
#define MXFLOW_API __attribute__((visibility("default")))
#define MXFLOW_PRIVATE __attribute__((visibility("hidden")))
#else
/* A program that only calls them needs no mark. */
#define MXFLOW_API
#define MXFLOW_PRIVATE
#endif
