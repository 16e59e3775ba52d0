"""The numbers of the SPIR-V specification and their names. Each table maps a number to its name."""


def _numbered(names: str) -> dict[int, str]:
    """Count up from zero, or from the last `Name=number`, as a C enumeration does."""
    table = {}
    number = 0
    for item in names.split():
        name, _, value = item.partition("=")
        number = int(value) if value else number
        table[number] = name
        number += 1
    return table


OPCODES = _numbered("""
    Nop Undef SourceContinued Source SourceExtension Name MemberName String Line Extension=10 ExtInstImport
    ExtInst MemoryModel=14 EntryPoint ExecutionMode Capability TypeVoid=19 TypeBool TypeInt TypeFloat
    TypeVector TypeMatrix TypeImage TypeSampler TypeSampledImage TypeArray TypeRuntimeArray TypeStruct
    TypeOpaque TypePointer TypeFunction TypeEvent TypeDeviceEvent TypeReserveId TypeQueue TypePipe
    TypeForwardPointer ConstantTrue=41 ConstantFalse Constant ConstantComposite ConstantSampler ConstantNull
    SpecConstantTrue=48 SpecConstantFalse SpecConstant SpecConstantComposite SpecConstantOp Function=54
    FunctionParameter FunctionEnd FunctionCall Variable=59 ImageTexelPointer Load Store CopyMemory
    CopyMemorySized AccessChain InBoundsAccessChain PtrAccessChain ArrayLength GenericPtrMemSemantics
    InBoundsPtrAccessChain Decorate MemberDecorate DecorationGroup GroupDecorate GroupMemberDecorate
    VectorExtractDynamic=77 VectorInsertDynamic VectorShuffle CompositeConstruct CompositeExtract
    CompositeInsert CopyObject Transpose SampledImage=86 ImageSampleImplicitLod ImageSampleExplicitLod
    ImageSampleDrefImplicitLod ImageSampleDrefExplicitLod ImageSampleProjImplicitLod
    ImageSampleProjExplicitLod ImageSampleProjDrefImplicitLod ImageSampleProjDrefExplicitLod ImageFetch
    ImageGather ImageDrefGather ImageRead ImageWrite Image ImageQueryFormat ImageQueryOrder
    ImageQuerySizeLod ImageQuerySize ImageQueryLod ImageQueryLevels ImageQuerySamples ConvertFToU=109
    ConvertFToS ConvertSToF ConvertUToF UConvert SConvert FConvert QuantizeToF16 ConvertPtrToU
    SatConvertSToU SatConvertUToS ConvertUToPtr PtrCastToGeneric GenericCastToPtr GenericCastToPtrExplicit
    Bitcast SNegate=126 FNegate IAdd FAdd ISub FSub IMul FMul UDiv SDiv FDiv UMod SRem SMod FRem FMod
    VectorTimesScalar MatrixTimesScalar VectorTimesMatrix MatrixTimesVector MatrixTimesMatrix OuterProduct
    Dot IAddCarry ISubBorrow UMulExtended SMulExtended Any=154 All IsNan IsInf IsFinite IsNormal SignBitSet
    LessOrGreater Ordered Unordered LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot Select
    IEqual INotEqual UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan
    ULessThanEqual SLessThanEqual FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan
    FUnordLessThan FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual
    FOrdGreaterThanEqual FUnordGreaterThanEqual ShiftRightLogical=194 ShiftRightArithmetic ShiftLeftLogical
    BitwiseOr BitwiseXor BitwiseAnd Not BitFieldInsert BitFieldSExtract BitFieldUExtract BitReverse BitCount
    DPdx=207 DPdy Fwidth DPdxFine DPdyFine FwidthFine DPdxCoarse DPdyCoarse FwidthCoarse EmitVertex=218
    EndPrimitive EmitStreamVertex EndStreamPrimitive ControlBarrier=224 MemoryBarrier AtomicLoad=227
    AtomicStore AtomicExchange AtomicCompareExchange AtomicCompareExchangeWeak AtomicIIncrement
    AtomicIDecrement AtomicIAdd AtomicISub AtomicSMin AtomicUMin AtomicSMax AtomicUMax AtomicAnd AtomicOr
    AtomicXor Phi=245 LoopMerge SelectionMerge Label Branch BranchConditional Switch Kill Return ReturnValue
    Unreachable LifetimeStart LifetimeStop GroupAsyncCopy=259 GroupWaitEvents GroupAll GroupAny
    GroupBroadcast GroupIAdd GroupFAdd GroupFMin GroupUMin GroupSMin GroupFMax GroupUMax GroupSMax
    ImageSparseSampleImplicitLod=305 ImageSparseSampleExplicitLod ImageSparseSampleDrefImplicitLod
    ImageSparseSampleDrefExplicitLod ImageSparseSampleProjImplicitLod ImageSparseSampleProjExplicitLod
    ImageSparseSampleProjDrefImplicitLod ImageSparseSampleProjDrefExplicitLod ImageSparseFetch
    ImageSparseGather ImageSparseDrefGather ImageSparseTexelsResident NoLine AtomicFlagTestAndSet
    AtomicFlagClear ImageSparseRead SizeOf TypePipeStorage TypeNamedBarrier=327 NamedBarrierInitialize
    MemoryNamedBarrier ModuleProcessed ExecutionModeId DecorateId GroupNonUniformElect GroupNonUniformAll
    GroupNonUniformAny GroupNonUniformAllEqual GroupNonUniformBroadcast GroupNonUniformBroadcastFirst
    GroupNonUniformBallot GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract
    GroupNonUniformBallotBitCount GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB
    GroupNonUniformShuffle GroupNonUniformShuffleXor GroupNonUniformShuffleUp GroupNonUniformShuffleDown
    GroupNonUniformIAdd GroupNonUniformFAdd GroupNonUniformIMul GroupNonUniformFMul GroupNonUniformSMin
    GroupNonUniformUMin GroupNonUniformFMin GroupNonUniformSMax GroupNonUniformUMax GroupNonUniformFMax
    GroupNonUniformBitwiseAnd GroupNonUniformBitwiseOr GroupNonUniformBitwiseXor GroupNonUniformLogicalAnd
    GroupNonUniformLogicalOr GroupNonUniformLogicalXor GroupNonUniformQuadBroadcast GroupNonUniformQuadSwap
    CopyLogical=400 PtrEqual PtrNotEqual PtrDiff ColorAttachmentReadEXT=4160 DepthAttachmentReadEXT
    StencilAttachmentReadEXT TerminateInvocation=4416 TypeUntypedPointerKHR UntypedVariableKHR
    UntypedAccessChainKHR UntypedInBoundsAccessChainKHR SubgroupBallotKHR SubgroupFirstInvocationKHR
    UntypedPtrAccessChainKHR UntypedInBoundsPtrAccessChainKHR UntypedArrayLengthKHR UntypedPrefetchKHR
    FmaKHR SubgroupAllKHR SubgroupAnyKHR SubgroupAllEqualKHR GroupNonUniformRotateKHR
    SubgroupReadInvocationKHR ExtInstWithForwardRefsKHR UntypedGroupAsyncCopyKHR TraceRayKHR=4445
    ExecuteCallableKHR ConvertUToAccelerationStructureKHR IgnoreIntersectionKHR TerminateRayKHR SDot UDot
    SUDot SDotAccSat UDotAccSat SUDotAccSat TypeCooperativeMatrixKHR CooperativeMatrixLoadKHR
    CooperativeMatrixStoreKHR CooperativeMatrixMulAddKHR CooperativeMatrixLengthKHR
    ConstantCompositeReplicateEXT SpecConstantCompositeReplicateEXT CompositeConstructReplicateEXT
    TypeRayQueryKHR=4472 RayQueryInitializeKHR RayQueryTerminateKHR RayQueryGenerateIntersectionKHR
    RayQueryConfirmIntersectionKHR RayQueryProceedKHR RayQueryGetIntersectionTypeKHR=4479
    GroupIAddNonUniformAMD=5000 GroupFAddNonUniformAMD GroupFMinNonUniformAMD GroupUMinNonUniformAMD
    GroupSMinNonUniformAMD GroupFMaxNonUniformAMD GroupUMaxNonUniformAMD GroupSMaxNonUniformAMD
    FragmentMaskFetchAMD=5011 FragmentFetchAMD ReadClockKHR=5056 GroupNonUniformQuadAllKHR=5110
    GroupNonUniformQuadAnyKHR TypeBufferEXT=5115 BufferPointerEXT=5119 AbortKHR=5121
    UntypedImageTexelPointerEXT=5126 MemberDecorateIdEXT ConstantSizeOfEXT=5129 ConstantDataKHR=5147
    SpecConstantDataKHR PoisonKHR=5158 FreezeKHR TypeHitObjectNV=5281 TypeVectorIdEXT=5288
    EmitMeshTasksEXT=5294 SetMeshOutputsEXT GroupNonUniformPartitionEXT TypeHitObjectEXT=5313
    ReorderThreadWithHintEXT ReportIntersectionKHR=5334 TypeAccelerationStructureKHR=5341
    TypeCooperativeMatrixNV=5358 BeginInvocationInterlockEXT=5364 EndInvocationInterlockEXT
    TypeTensorLayoutNV=5370 TypeTensorViewNV DemoteToHelperInvocation=5380 IsHelperInvocationEXT
    AtomicFMinEXT=5614 AtomicFMaxEXT AssumeTrueKHR=5630 ExpectKHR DecorateString MemberDecorateString
    AtomicFAddEXT=6035 ArithmeticFenceEXT=6145 GroupIMulKHR=6401 GroupFMulKHR GroupBitwiseAndKHR
    GroupBitwiseOrKHR GroupBitwiseXorKHR GroupLogicalAndKHR GroupLogicalOrKHR GroupLogicalXorKHR
    FDot2MixAcc32VALVE=6916 FDot2MixAcc16VALVE FDot4MixAcc32VALVE
""")
WITHOUT_RESULT = frozenset(
    _numbered("""
    Nop SourceContinued Source SourceExtension Name MemberName Line Extension MemoryModel EntryPoint
    ExecutionMode Capability TypeForwardPointer FunctionEnd Store CopyMemory CopyMemorySized Decorate
    MemberDecorate GroupDecorate GroupMemberDecorate ImageWrite EmitVertex EndPrimitive EmitStreamVertex
    EndStreamPrimitive ControlBarrier MemoryBarrier AtomicStore LoopMerge SelectionMerge Branch
    BranchConditional Switch Kill Return ReturnValue Unreachable LifetimeStart LifetimeStop GroupWaitEvents
    NoLine AtomicFlagClear MemoryNamedBarrier ModuleProcessed ExecutionModeId DecorateId TerminateInvocation
    UntypedPrefetchKHR TraceRayKHR ExecuteCallableKHR IgnoreIntersectionKHR TerminateRayKHR
    CooperativeMatrixStoreKHR RayQueryInitializeKHR RayQueryTerminateKHR RayQueryGenerateIntersectionKHR
    RayQueryConfirmIntersectionKHR AbortKHR MemberDecorateIdEXT EmitMeshTasksEXT SetMeshOutputsEXT
    ReorderThreadWithHintEXT BeginInvocationInterlockEXT EndInvocationInterlockEXT DemoteToHelperInvocation
    AssumeTrueKHR DecorateString MemberDecorateString
""").values()
)
WITHOUT_TYPE = frozenset(
    _numbered("""
    String ExtInstImport TypeVoid TypeBool TypeInt TypeFloat TypeVector TypeMatrix TypeImage TypeSampler
    TypeSampledImage TypeArray TypeRuntimeArray TypeStruct TypeOpaque TypePointer TypeFunction TypeEvent
    TypeDeviceEvent TypeReserveId TypeQueue TypePipe DecorationGroup Label TypePipeStorage TypeNamedBarrier
    TypeUntypedPointerKHR TypeCooperativeMatrixKHR TypeRayQueryKHR TypeBufferEXT TypeHitObjectNV
    TypeVectorIdEXT TypeHitObjectEXT TypeAccelerationStructureKHR TypeCooperativeMatrixNV TypeTensorLayoutNV
    TypeTensorViewNV
""").values()
)
CAPABILITIES = _numbered("""
    Matrix Shader Geometry Tessellation Addresses Linkage Kernel Vector16 Float16Buffer Float16 Float64
    Int64 Int64Atomics ImageBasic ImageReadWrite ImageMipmap Pipes=17 Groups DeviceEnqueue LiteralSampler
    AtomicStorage Int16 TessellationPointSize GeometryPointSize ImageGatherExtended
    StorageImageMultisample=27 UniformBufferArrayDynamicIndexing SampledImageArrayDynamicIndexing
    StorageBufferArrayDynamicIndexing StorageImageArrayDynamicIndexing ClipDistance CullDistance
    ImageCubeArray SampleRateShading ImageRect SampledRect GenericPointer Int8 InputAttachment
    SparseResidency MinLod Sampled1D Image1D SampledCubeArray SampledBuffer ImageBuffer ImageMSArray
    StorageImageExtendedFormats ImageQuery DerivativeControl InterpolationFunction TransformFeedback
    GeometryStreams StorageImageReadWithoutFormat StorageImageWriteWithoutFormat MultiViewport
    SubgroupDispatch NamedBarrier PipeStorage GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic
    GroupNonUniformBallot GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered
    GroupNonUniformQuad ShaderLayer ShaderViewportIndex UniformDecoration TileImageColorReadAccessEXT=4166
    TileImageDepthReadAccessEXT TileImageStencilReadAccessEXT Float8EXT=4212 Float8CooperativeMatrixEXT
    FragmentShadingRateKHR=4422 SubgroupBallotKHR DrawParameters=4427 WorkgroupMemoryExplicitLayoutKHR
    WorkgroupMemoryExplicitLayout8BitAccessKHR WorkgroupMemoryExplicitLayout16BitAccessKHR SubgroupVoteKHR
    StorageBuffer16BitAccess=4433 UniformAndStorageBuffer16BitAccess StoragePushConstant16
    StorageInputOutput16 DeviceGroup MultiView=4439 VariablePointersStorageBuffer=4441 VariablePointers
    AtomicStorageOps=4445 SampleMaskPostDepthCoverage=4447 StorageBuffer8BitAccess
    UniformAndStorageBuffer8BitAccess StoragePushConstant8 DenormPreserve=4464 DenormFlushToZero
    SignedZeroInfNanPreserve RoundingModeRTE RoundingModeRTZ RayQueryProvisionalKHR=4471 RayQueryKHR
    UntypedPointersKHR RayTraversalPrimitiveCullingKHR=4478 RayTracingKHR Float16ImageAMD=5008
    ImageGatherBiasLodAMD FragmentMaskAMD StencilExportEXT=5013 ImageReadWriteLodAMD=5015 Int64ImageEXT
    ShaderClockKHR=5055 QuadControlKHR=5087 BFloat16TypeKHR=5116 BFloat16DotProductKHR
    BFloat16CooperativeMatrixKHR AbortKHR=5120 DescriptorHeapEXT=5128 ConstantDataKHR=5146
    PoisonFreezeKHR=5156 SampleMaskOverrideCoverageNV=5249 GeometryShaderPassthroughNV=5251
    ShaderViewportIndexLayerEXT=5254 ShaderViewportMaskNV ShaderStereoViewNV=5259 PerViewAttributesNV
    FragmentFullyCoveredEXT=5265 MeshShadingNV ImageFootprintNV=5282 MeshShadingEXT FragmentBarycentricKHR
    ComputeDerivativeGroupQuadsKHR=5288 FragmentDensityEXT=5291 GroupNonUniformPartitionedEXT=5297
    ShaderNonUniform=5301 RuntimeDescriptorArray InputAttachmentArrayDynamicIndexing
    UniformTexelBufferArrayDynamicIndexing StorageTexelBufferArrayDynamicIndexing
    UniformBufferArrayNonUniformIndexing SampledImageArrayNonUniformIndexing
    StorageBufferArrayNonUniformIndexing StorageImageArrayNonUniformIndexing
    InputAttachmentArrayNonUniformIndexing UniformTexelBufferArrayNonUniformIndexing
    StorageTexelBufferArrayNonUniformIndexing RayTracingPositionFetchKHR=5336 RayTracingNV=5340
    RayTracingMotionBlurNV VulkanMemoryModel=5345 VulkanMemoryModelDeviceScope
    PhysicalStorageBufferAddresses ComputeDerivativeGroupLinearKHR=5350 RayTracingProvisionalKHR=5353
    CooperativeMatrixNV=5357 FragmentShaderSampleInterlockEXT=5363
    FragmentShaderShadingRateInterlockEXT=5372 ShaderSMBuiltinsNV FragmentShaderPixelInterlockEXT=5378
    DemoteToHelperInvocation DisplacementMicromapNV RayTracingOpacityMicromapEXT
    ShaderInvocationReorderNV=5383 ShaderInvocationReorderEXT=5388 BindlessTextureNV=5390
    RayQueryPositionFetchKHR CooperativeVectorNV=5394 AtomicFloat16VectorNV=5404
    RayTracingDisplacementMicromapNV=5409 RawAccessChainsNV=5414 RayTracingSpheresGeometryNV=5418
    RayTracingLinearSweptSpheresGeometryNV PushConstantBanksNV=5423 LongVectorEXT=5425
    Shader64BitIndexingEXT CooperativeMatrixReductionsNV=5430 CooperativeMatrixConversionsNV
    CooperativeMatrixPerElementOperationsNV CooperativeMatrixTensorAddressingNV
    CooperativeMatrixBlockLoadsNV CooperativeVectorTrainingNV RayTracingClusterAccelerationStructureNV=5437
    TensorAddressingNV=5439 AtomicFloat32MinMaxEXT=5612 AtomicFloat64MinMaxEXT AtomicFloat16MinMaxEXT=5616
    ExpectAssumeKHR=5629 DotProductInputAll=6016 DotProductInput4x8Bit DotProductInput4x8BitPacked
    DotProduct RayCullMaskKHR CooperativeMatrixKHR=6022 ReplicatedCompositesEXT=6024 BitInstructions
    GroupNonUniformRotateKHR FloatControls2=6029 FMAKHR AtomicFloat32AddEXT=6033 AtomicFloat64AddEXT
    OptNoneEXT=6094 AtomicFloat16AddEXT ArithmeticFenceEXT=6144 GroupUniformArithmeticKHR=6400
    DotProductFloat16AccFloat32VALVE=6912 DotProductFloat16AccFloat16VALVE DotProductBFloat16AccVALVE
    DotProductFloat8AccFloat32VALVE
""")
EXECUTION_MODELS = _numbered("""
    Vertex TessellationControl TessellationEvaluation Geometry Fragment GLCompute Kernel TaskNV=5267 MeshNV
    RayGenerationKHR=5313 IntersectionKHR AnyHitKHR ClosestHitKHR MissKHR CallableKHR TaskEXT=5364 MeshEXT
""")
EXECUTION_MODES = _numbered("""
    Invocations SpacingEqual SpacingFractionalEven SpacingFractionalOdd VertexOrderCw VertexOrderCcw
    PixelCenterInteger OriginUpperLeft OriginLowerLeft EarlyFragmentTests PointMode Xfb DepthReplacing
    DepthGreater=14 DepthLess DepthUnchanged LocalSize LocalSizeHint InputPoints InputLines
    InputLinesAdjacency Triangles InputTrianglesAdjacency Quads Isolines OutputVertices OutputPoints
    OutputLineStrip OutputTriangleStrip VecTypeHint ContractionOff Initializer=33 Finalizer SubgroupSize
    SubgroupsPerWorkgroup SubgroupsPerWorkgroupId LocalSizeId LocalSizeHintId
    NonCoherentColorAttachmentReadEXT=4169 NonCoherentDepthAttachmentReadEXT
    NonCoherentStencilAttachmentReadEXT SubgroupUniformControlFlowKHR=4421 PostDepthCoverage=4446
    DenormPreserve=4459 DenormFlushToZero SignedZeroInfNanPreserve RoundingModeRTE RoundingModeRTZ
    EarlyAndLateFragmentTestsAMD=5017 StencilRefReplacingEXT=5027 StencilRefUnchangedFrontAMD=5079
    StencilRefGreaterFrontAMD StencilRefLessFrontAMD StencilRefUnchangedBackAMD StencilRefGreaterBackAMD
    StencilRefLessBackAMD QuadDerivativesKHR=5088 RequireFullQuadsKHR ArithmeticPoisonKHR=5157
    OutputLinesEXT=5269 OutputPrimitivesEXT DerivativeGroupQuadsKHR=5289 DerivativeGroupLinearKHR
    OutputTrianglesEXT=5298 PixelInterlockOrderedEXT=5366 PixelInterlockUnorderedEXT
    SampleInterlockOrderedEXT SampleInterlockUnorderedEXT ShadingRateInterlockOrderedEXT
    ShadingRateInterlockUnorderedEXT Shader64BitIndexingEXT=5427 MaximallyReconvergesKHR=6023
    FPFastMathDefault=6028
""")
STORAGE_CLASSES = _numbered("""
    UniformConstant Input Uniform Output Workgroup CrossWorkgroup Private Function Generic PushConstant
    AtomicCounter Image StorageBuffer TileImageEXT=4172 CallableDataKHR=5328 IncomingCallableDataKHR
    RayPayloadKHR=5338 HitAttributeKHR IncomingRayPayloadKHR=5342 ShaderRecordBufferKHR
    PhysicalStorageBuffer=5349 HitObjectAttributeNV=5385 TaskPayloadWorkgroupEXT=5402
    HitObjectAttributeEXT=5411
""")
DECORATIONS = _numbered("""
    RelaxedPrecision SpecId Block BufferBlock RowMajor ColMajor ArrayStride MatrixStride GLSLShared
    GLSLPacked CPacked BuiltIn NoPerspective=13 Flat Patch Centroid Sample Invariant Restrict Aliased
    Volatile Constant Coherent NonWritable NonReadable Uniform UniformId SaturatedConversion Stream Location
    Component Index Binding DescriptorSet Offset XfbBuffer XfbStride FuncParamAttr FPRoundingMode
    FPFastMathMode LinkageAttributes NoContraction InputAttachmentIndex Alignment MaxByteOffset AlignmentId
    MaxByteOffsetId SaturatedToLargestFloat8NormalConversionEXT=4216 NoSignedWrap=4469 NoUnsignedWrap
    ExplicitInterpAMD=4999 ArrayStrideIdEXT=5124 OffsetIdEXT UTFEncodedKHR=5145 OverrideCoverageNV=5248
    PassthroughNV=5250 ViewportRelativeNV=5252 SecondaryViewportRelativeNV=5256 PerPrimitiveEXT=5271
    PerViewNV PerTaskNV PerVertexKHR=5285 NonUniform=5300 RestrictPointer=5355 AliasedPointer
    MemberOffsetNV=5358 HitObjectShaderRecordBufferNV=5386 HitObjectShaderRecordBufferEXT=5389 BankNV=5397
    BindlessSamplerNV BindlessImageNV BoundSamplerNV BoundImageNV CounterBuffer=5634 UserSemantic
    UserTypeGOOGLE
""")
BUILTINS = _numbered("""
    Position PointSize ClipDistance=3 CullDistance VertexId InstanceId PrimitiveId InvocationId Layer
    ViewportIndex TessLevelOuter TessLevelInner TessCoord PatchVertices FragCoord PointCoord FrontFacing
    SampleId SamplePosition SampleMask FragDepth=22 HelperInvocation NumWorkgroups WorkgroupSize WorkgroupId
    LocalInvocationId GlobalInvocationId LocalInvocationIndex WorkDim GlobalSize EnqueuedWorkgroupSize
    GlobalOffset GlobalLinearId SubgroupSize=36 SubgroupMaxSize NumSubgroups NumEnqueuedSubgroups SubgroupId
    SubgroupLocalInvocationId VertexIndex InstanceIndex SubgroupEqMask=4416 SubgroupGeMask SubgroupGtMask
    SubgroupLeMask SubgroupLtMask BaseVertex=4424 BaseInstance DrawIndex PrimitiveShadingRateKHR=4432
    DeviceIndex=4438 ViewIndex=4440 ShadingRateKHR=4444 BaryCoordNoPerspAMD=4992 BaryCoordNoPerspCentroidAMD
    BaryCoordNoPerspSampleAMD BaryCoordSmoothAMD BaryCoordSmoothCentroidAMD BaryCoordSmoothSampleAMD
    BaryCoordPullModelAMD FragStencilRefEXT=5014 SamplerHeapEXT=5122 ResourceHeapEXT ViewportMaskNV=5253
    SecondaryPositionNV=5257 SecondaryViewportMaskNV PositionPerViewNV=5261 ViewportMaskPerViewNV
    FullyCoveredEXT=5264 TaskCountNV=5274 PrimitiveCountNV PrimitiveIndicesNV ClipDistancePerViewNV
    CullDistancePerViewNV LayerPerViewNV MeshViewCountNV MeshViewIndicesNV BaryCoordKHR=5286
    BaryCoordNoPerspKHR FragSizeEXT=5292 FragInvocationCountEXT PrimitivePointIndicesEXT
    PrimitiveLineIndicesEXT PrimitiveTriangleIndicesEXT CullPrimitiveEXT=5299 LaunchIdKHR=5319 LaunchSizeKHR
    WorldRayOriginKHR WorldRayDirectionKHR ObjectRayOriginKHR ObjectRayDirectionKHR RayTminKHR RayTmaxKHR
    InstanceCustomIndexKHR ObjectToWorldKHR=5330 WorldToObjectKHR HitTNV HitKindKHR CurrentRayTimeNV
    HitTriangleVertexPositionsKHR HitMicroTriangleVertexPositionsNV=5337
    HitMicroTriangleVertexBarycentricsNV=5344 IncomingRayFlagsKHR=5351 RayGeometryIndexKHR
    HitIsSphereNV=5359 HitIsLSSNV HitSpherePositionNV WarpsPerSMNV=5374 SMCountNV WarpIDNV SMIDNV
    HitLSSPositionsNV=5396 HitKindFrontFacingMicroTriangleNV=5405 HitKindBackFacingMicroTriangleNV
    HitSphereRadiusNV=5420 HitLSSRadiiNV ClusterIDNV=5436 CullMaskKHR=6021
""")
DIMS = _numbered("1D 2D 3D Cube Rect Buffer SubpassData TileImageDataEXT=4173")
IMAGE_FORMATS = _numbered("""
    Unknown Rgba32f Rgba16f R32f Rgba8 Rgba8Snorm Rg32f Rg16f R11fG11fB10f R16f Rgba16 Rgb10A2 Rg16 Rg8 R16
    R8 Rgba16Snorm Rg16Snorm Rg8Snorm R16Snorm R8Snorm Rgba32i Rgba16i Rgba8i R32i Rg32i Rg16i Rg8i R16i R8i
    Rgba32ui Rgba16ui Rgba8ui R32ui Rgb10a2ui Rg32ui Rg16ui Rg8ui R16ui R8ui R64ui R64i
""")
ROUNDING_MODES = _numbered("RTE RTZ RTP RTN")

# Masks: these map a bit's position to its name.
IMAGE_OPERANDS = _numbered("""
    Bias Lod Grad ConstOffset Offset ConstOffsets Sample MinLod MakeTexelAvailable MakeTexelVisible
    NonPrivateTexel VolatileTexel SignExtend ZeroExtend Nontemporal Offsets=16
""")

GLSL_STD_450 = _numbered("""
    Round=1 RoundEven Trunc FAbs SAbs FSign SSign Floor Ceil Fract Radians Degrees Sin Cos Tan Asin Acos
    Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Pow Exp Log Exp2 Log2 Sqrt InverseSqrt Determinant
    MatrixInverse Modf ModfStruct FMin UMin SMin FMax UMax SMax FClamp UClamp SClamp FMix IMix Step
    SmoothStep Fma Frexp FrexpStruct Ldexp PackSnorm4x8 PackUnorm4x8 PackSnorm2x16 PackUnorm2x16
    PackHalf2x16 PackDouble2x32 UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16 UnpackSnorm4x8 UnpackUnorm4x8
    UnpackDouble2x32 Length Distance Cross Normalize FaceForward Reflect Refract FindILsb FindSMsb FindUMsb
    InterpolateAtCentroid InterpolateAtSample InterpolateAtOffset NMin NMax NClamp
""")
