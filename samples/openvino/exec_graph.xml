<?xml version="1.0"?>
<net name="onnx_Frontend_IR" version="11">
	<layers>
		<layer id="0" name="input" type="Input">
			<data shape="1,16,256" element_type="f32" execOrder="0" execTimeMcs="not_executed" originalLayersNames="input" outputLayouts="abc" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="1" name="weight0" type="Const">
			<data execOrder="1" execTimeMcs="not_executed" originalLayersNames="weight0" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<output>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="2" name="Constant_5864" type="Const">
			<data execOrder="2" execTimeMcs="not_executed" originalLayersNames="Constant_5864" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="3" name="/query/MatMul/transpose_b" type="Transpose">
			<data execOrder="3" execTimeMcs="not_executed" originalLayersNames="/query/MatMul/transpose_b" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="4" name="Constant_5866" type="Const">
			<data execOrder="4" execTimeMcs="not_executed" originalLayersNames="Constant_5866" outputLayouts="a" outputPrecisions="dynamic" primitiveType="unknown_dynamic" runtimePrecision="dynamic" />
			<output>
				<port id="0" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</output>
		</layer>
		<layer id="5" name="/query/MatMul" type="FullyConnected">
			<data execOrder="5" execTimeMcs="76" originalLayersNames="/query/MatMul" outputLayouts="abc" outputPrecisions="f32" primitiveType="gemm_mlas_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="2" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="6" name="weight1" type="Const">
			<data execOrder="6" execTimeMcs="not_executed" originalLayersNames="weight1" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="7" name="/query/Reshape" type="Reshape">
			<data execOrder="7" execTimeMcs="not_executed" originalLayersNames="/query/Reshape" outputLayouts="abcd" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="8" name="weight2" type="Const">
			<data execOrder="8" execTimeMcs="not_executed" originalLayersNames="weight2" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<output>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="9" name="Constant_5869" type="Const">
			<data execOrder="9" execTimeMcs="not_executed" originalLayersNames="Constant_5869" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="10" name="/key/MatMul/transpose_b" type="Transpose">
			<data execOrder="10" execTimeMcs="not_executed" originalLayersNames="/key/MatMul/transpose_b" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="11" name="Constant_5871" type="Const">
			<data execOrder="11" execTimeMcs="not_executed" originalLayersNames="Constant_5871" outputLayouts="a" outputPrecisions="dynamic" primitiveType="unknown_dynamic" runtimePrecision="dynamic" />
			<output>
				<port id="0" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</output>
		</layer>
		<layer id="12" name="/key/MatMul" type="FullyConnected">
			<data execOrder="12" execTimeMcs="92" originalLayersNames="/key/MatMul,Multiply_4280" outputLayouts="abc" outputPrecisions="f32" primitiveType="brgemm_avx2_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="2" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="13" name="weight3" type="Const">
			<data execOrder="13" execTimeMcs="not_executed" originalLayersNames="weight3" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="14" name="/key/Reshape" type="Reshape">
			<data execOrder="14" execTimeMcs="not_executed" originalLayersNames="/key/Reshape" outputLayouts="abcd" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="15" name="Constant_12" type="Const">
			<data execOrder="15" execTimeMcs="not_executed" originalLayersNames="Constant_12" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="16" name="/key/Transpose" type="Transpose">
			<data execOrder="16" execTimeMcs="19" originalLayersNames="/key/Transpose" outputLayouts="abcd" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I32">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="17" name="weight4" type="Const">
			<data execOrder="17" execTimeMcs="not_executed" originalLayersNames="weight4" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<output>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="18" name="Constant_5874" type="Const">
			<data execOrder="18" execTimeMcs="not_executed" originalLayersNames="Constant_5874" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="19" name="/value/MatMul/transpose_b" type="Transpose">
			<data execOrder="19" execTimeMcs="not_executed" originalLayersNames="/value/MatMul/transpose_b" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="20" name="Constant_5876" type="Const">
			<data execOrder="20" execTimeMcs="not_executed" originalLayersNames="Constant_5876" outputLayouts="a" outputPrecisions="dynamic" primitiveType="unknown_dynamic" runtimePrecision="dynamic" />
			<output>
				<port id="0" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</output>
		</layer>
		<layer id="21" name="/value/MatMul" type="FullyConnected">
			<data execOrder="21" execTimeMcs="66" originalLayersNames="/value/MatMul" outputLayouts="abc" outputPrecisions="f32" primitiveType="gemm_mlas_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="2" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="22" name="weight5" type="Const">
			<data execOrder="22" execTimeMcs="not_executed" originalLayersNames="weight5" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="23" name="/value/Reshape" type="Reshape">
			<data execOrder="23" execTimeMcs="not_executed" originalLayersNames="/value/Reshape" outputLayouts="abcd" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="24" name="/context/Transpose" type="Subgraph">
			<data execOrder="24" execTimeMcs="58" originalLayersNames="/query/Transpose,/scores/Mul,/scores/Softmax,/value/Transpose,/context/MatMul,/context/Transpose," outputLayouts="abcd" outputPrecisions="f32" primitiveType="jit_avx2_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
					<dim>16</dim>
				</port>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="25" name="weight7" type="Const">
			<data execOrder="25" execTimeMcs="not_executed" originalLayersNames="weight7" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="26" name="/context/Reshape" type="Reshape">
			<data execOrder="26" execTimeMcs="not_executed" originalLayersNames="/context/Reshape" outputLayouts="abc" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I32">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="27" name="weight8" type="Const">
			<data execOrder="27" execTimeMcs="not_executed" originalLayersNames="weight8" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<output>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="28" name="Constant_5879" type="Const">
			<data execOrder="28" execTimeMcs="not_executed" originalLayersNames="Constant_5879" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="29" name="/output/MatMul/transpose_b" type="Transpose">
			<data execOrder="29" execTimeMcs="not_executed" originalLayersNames="/output/MatMul/transpose_b" outputLayouts="ab" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="30" name="Constant_5881" type="Const">
			<data execOrder="30" execTimeMcs="not_executed" originalLayersNames="Constant_5881" outputLayouts="a" outputPrecisions="dynamic" primitiveType="unknown_dynamic" runtimePrecision="dynamic" />
			<output>
				<port id="0" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</output>
		</layer>
		<layer id="31" name="/output/MatMul" type="FullyConnected">
			<data execOrder="31" execTimeMcs="65" originalLayersNames="/output/MatMul" outputLayouts="abc" outputPrecisions="f32" primitiveType="gemm_mlas_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>256</dim>
					<dim>256</dim>
				</port>
				<port id="2" precision="UNSPECIFIED">
					<dim>0</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="32" name="/output/Add" type="Eltwise">
			<data execOrder="32" execTimeMcs="10" originalLayersNames="/output/Add" outputLayouts="abc" outputPrecisions="f32" primitiveType="jit_avx2_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="33" name="Range_37" type="Const">
			<data execOrder="33" execTimeMcs="not_executed" originalLayersNames="Range_37" outputLayouts="a" outputPrecisions="i32" primitiveType="unknown_i32" runtimePrecision="i32" />
			<output>
				<port id="0" precision="I32">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="34" name="MVN_38" type="MVN">
			<data execOrder="34" execTimeMcs="8" originalLayersNames="MVN_38" outputLayouts="abc" outputPrecisions="f32" primitiveType="jit_avx2_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="I32">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="35" name="Constant_3857" type="Const">
			<data execOrder="35" execTimeMcs="not_executed" originalLayersNames="Constant_3857" outputLayouts="abc" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="36" name="/output/LayerNormalization_output" type="Eltwise">
			<data execOrder="36" execTimeMcs="8" originalLayersNames="/output/LayerNormalization_output" outputLayouts="abc" outputPrecisions="f32" primitiveType="jit_avx2_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>256</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</output>
		</layer>
		<layer id="37" name="/output/LayerNormalization_output/sink_port_0" type="Output">
			<data execOrder="37" execTimeMcs="not_executed" originalLayersNames="/output/LayerNormalization_output/sink_port_0" outputLayouts="undef" outputPrecisions="f32" primitiveType="unknown_f32" runtimePrecision="f32" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
					<dim>256</dim>
				</port>
			</input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="5" to-port="0" />
		<edge from-layer="0" from-port="0" to-layer="32" to-port="1" />
		<edge from-layer="0" from-port="0" to-layer="12" to-port="0" />
		<edge from-layer="0" from-port="0" to-layer="21" to-port="0" />
		<edge from-layer="1" from-port="0" to-layer="3" to-port="0" />
		<edge from-layer="2" from-port="0" to-layer="3" to-port="1" />
		<edge from-layer="3" from-port="2" to-layer="5" to-port="1" />
		<edge from-layer="4" from-port="0" to-layer="5" to-port="2" />
		<edge from-layer="5" from-port="3" to-layer="7" to-port="0" />
		<edge from-layer="6" from-port="0" to-layer="7" to-port="1" />
		<edge from-layer="7" from-port="2" to-layer="24" to-port="0" />
		<edge from-layer="8" from-port="0" to-layer="10" to-port="0" />
		<edge from-layer="9" from-port="0" to-layer="10" to-port="1" />
		<edge from-layer="10" from-port="2" to-layer="12" to-port="1" />
		<edge from-layer="11" from-port="0" to-layer="12" to-port="2" />
		<edge from-layer="12" from-port="3" to-layer="14" to-port="0" />
		<edge from-layer="13" from-port="0" to-layer="14" to-port="1" />
		<edge from-layer="14" from-port="2" to-layer="16" to-port="0" />
		<edge from-layer="15" from-port="0" to-layer="16" to-port="1" />
		<edge from-layer="16" from-port="2" to-layer="24" to-port="1" />
		<edge from-layer="17" from-port="0" to-layer="19" to-port="0" />
		<edge from-layer="18" from-port="0" to-layer="19" to-port="1" />
		<edge from-layer="19" from-port="2" to-layer="21" to-port="1" />
		<edge from-layer="20" from-port="0" to-layer="21" to-port="2" />
		<edge from-layer="21" from-port="3" to-layer="23" to-port="0" />
		<edge from-layer="22" from-port="0" to-layer="23" to-port="1" />
		<edge from-layer="23" from-port="2" to-layer="24" to-port="2" />
		<edge from-layer="24" from-port="3" to-layer="26" to-port="0" />
		<edge from-layer="25" from-port="0" to-layer="26" to-port="1" />
		<edge from-layer="26" from-port="2" to-layer="31" to-port="0" />
		<edge from-layer="27" from-port="0" to-layer="29" to-port="0" />
		<edge from-layer="28" from-port="0" to-layer="29" to-port="1" />
		<edge from-layer="29" from-port="2" to-layer="31" to-port="1" />
		<edge from-layer="30" from-port="0" to-layer="31" to-port="2" />
		<edge from-layer="31" from-port="3" to-layer="32" to-port="0" />
		<edge from-layer="32" from-port="2" to-layer="34" to-port="0" />
		<edge from-layer="33" from-port="0" to-layer="34" to-port="1" />
		<edge from-layer="34" from-port="2" to-layer="36" to-port="0" />
		<edge from-layer="35" from-port="0" to-layer="36" to-port="1" />
		<edge from-layer="36" from-port="2" to-layer="37" to-port="0" />
	</edges>
	<rt_info />
</net>
