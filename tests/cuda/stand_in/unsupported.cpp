// The rest of what PyCUDA links to. It cannot be imported unless they all exist.
#include "driver.hpp"

#define NO(name) \
    extern "C" int name() { return stand_in::report({stand_in::NOT_SUPPORTED, "the stand-in lacks " #name}); }

NO(cuArray3DCreate_v2) NO(cuArray3DGetDescriptor_v2) NO(cuArrayCreate_v2) NO(cuArrayDestroy)
NO(cuArrayGetDescriptor_v2) NO(cuCtxAttach) NO(cuCtxCreate_v4) NO(cuCtxDisablePeerAccess)
NO(cuCtxEnablePeerAccess) NO(cuCtxGetApiVersion) NO(cuCtxGetCacheConfig) NO(cuCtxGetLimit)
NO(cuCtxGetSharedMemConfig) NO(cuCtxSetCacheConfig) NO(cuCtxSetLimit) NO(cuCtxSetSharedMemConfig)
NO(cuDeviceCanAccessPeer) NO(cuDeviceGetByPCIBusId) NO(cuDeviceGetPCIBusId) NO(cuFuncGetAttribute)
NO(cuFuncSetAttribute) NO(cuFuncSetBlockShape) NO(cuFuncSetCacheConfig) NO(cuFuncSetSharedSize)
NO(cuIpcCloseMemHandle) NO(cuIpcGetEventHandle) NO(cuIpcGetMemHandle) NO(cuIpcOpenEventHandle)
NO(cuIpcOpenMemHandle_v2) NO(cuLaunch) NO(cuLaunchGrid) NO(cuLaunchGridAsync) NO(cuLinkAddData_v2)
NO(cuLinkAddFile_v2) NO(cuLinkComplete) NO(cuLinkCreate_v2) NO(cuLinkDestroy) NO(cuMemAllocManaged)
NO(cuMemAllocPitch_v2) NO(cuMemFreeHost) NO(cuMemGetAddressRange_v2) NO(cuMemHostAlloc)
NO(cuMemHostGetDevicePointer_v2) NO(cuMemHostGetFlags) NO(cuMemHostRegister_v2) NO(cuMemHostUnregister)
NO(cuMemcpy2DAsync_v2) NO(cuMemcpy2DUnaligned_v2) NO(cuMemcpy2D_v2) NO(cuMemcpy3DAsync_v2) NO(cuMemcpy3DPeer)
NO(cuMemcpy3DPeerAsync) NO(cuMemcpy3D_v2) NO(cuMemcpyAtoA_v2) NO(cuMemcpyAtoD_v2) NO(cuMemcpyAtoH_v2)
NO(cuMemcpyDtoA_v2) NO(cuMemcpyDtoDAsync_v2) NO(cuMemcpyDtoHAsync_v2) NO(cuMemcpyHtoA_v2)
NO(cuMemcpyHtoDAsync_v2) NO(cuMemcpyPeerAsync) NO(cuMemsetD16Async) NO(cuMemsetD16_v2) NO(cuMemsetD2D16Async)
NO(cuMemsetD2D16_v2) NO(cuMemsetD2D32Async) NO(cuMemsetD2D32_v2) NO(cuMemsetD2D8Async) NO(cuMemsetD2D8_v2)
NO(cuMemsetD32Async) NO(cuMemsetD32_v2) NO(cuMemsetD8Async) NO(cuModuleGetGlobal_v2) NO(cuModuleGetSurfRef)
NO(cuModuleGetTexRef) NO(cuModuleLoad) NO(cuModuleLoadData) NO(cuParamSetSize) NO(cuParamSetTexRef)
NO(cuParamSetf) NO(cuParamSeti) NO(cuParamSetv) NO(cuProfilerInitialize) NO(cuProfilerStart)
NO(cuProfilerStop) NO(cuStreamAttachMemAsync) NO(cuSurfRefGetArray) NO(cuSurfRefSetArray) NO(cuTexRefCreate)
NO(cuTexRefDestroy) NO(cuTexRefGetAddressMode) NO(cuTexRefGetAddress_v2) NO(cuTexRefGetArray)
NO(cuTexRefGetFilterMode) NO(cuTexRefGetFlags) NO(cuTexRefGetFormat) NO(cuTexRefSetAddress2D_v3)
NO(cuTexRefSetAddressMode) NO(cuTexRefSetAddress_v2) NO(cuTexRefSetArray) NO(cuTexRefSetFilterMode)
NO(cuTexRefSetFlags) NO(cuTexRefSetFormat)

// NVRTC calls this in any driver that it finds, to reach the cache of that driver.
NO(cuGetExportTable)
